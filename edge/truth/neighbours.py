"""Stand-ins for repeats: frames near enough to show the same anatomy, yet too far to share speckle."""

import functools
import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from edge.measures.regions import tissue_mask
from edge.truth.frame import Neighbours
from edge.truth.motion import Verdict
from edge.truth.pyramid import pyramid
from edge.truth.register import MAX_THREADS, Partner, moved, parts_of
from edge.truth.speckle import Sharing, shared_speckle
from edge.truth.track import small_motion
from edge.truth.warps import field_of
from firmware_bridge.frames import to_unit
from firmware_bridge.source import Source

GAPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
# A model learns to keep whatever share of the input's speckle its target holds, on top of the sixth that it
# should keep. The gap is chosen to bring that under the first limit; one neighbour may reach the second.
GAP_SHARED, MOST_SHARED = 0.05, 0.1
MOST_NEIGHBOURS = 4
REACH_GAPS = 3  # beyond this, the anatomy's own change outweighs what another look adds


@dataclass(frozen=True)
class Neighbourhood:
    index: int
    fixed: np.ndarray
    partners: list[Partner]
    neighbours: Neighbours


class _Look(NamedTuple):
    verdict: Verdict
    partner: Partner | None = None
    sharing: Sharing = Sharing(np.nan, np.nan)


class NeighbourSearch:
    """The gap is measured for each part of a run, since a hand speeds up and pauses."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._reading = threading.Lock()
        self._parts = parts_of(source)
        self._gap = functools.cache(self._measure_gap)
        self.failures: Counter[Verdict] = Counter()  # of the frames that found no neighbour

    def around(self, indices: Iterable[int] | None = None) -> Iterator[Neighbourhood]:
        """In order of frame. One that has no sound neighbour is counted in `failures`, and skipped."""
        wanted = set(range(self._source.frame_count) if indices is None else indices)
        libraries = ThreadpoolController()
        threads = min(MAX_THREADS, os.cpu_count() or 1)
        with ThreadPoolExecutor(threads) as pool:
            for part, run in self._parts:
                chosen = [index for index in part if index in wanted]
                for first in range(0, len(chosen), threads):
                    with libraries.limit(limits=1, user_api="blas"):
                        gather = functools.partial(self._gather, run, self._gap(part, run))
                        found = list(pool.map(gather, chosen[first : first + threads]))
                    self.failures.update(each for each in found if isinstance(each, Verdict))
                    yield from (each for each in found if isinstance(each, Neighbourhood))

    def finds_any(self) -> bool:
        """Tries the middle frame of each part."""
        return any(self.around(part[len(part) // 2] for part, _ in self._parts))

    def _read(self, index: int) -> np.ndarray:
        with self._reading:
            return to_unit(self._source.read(0, index))

    def _measure_gap(self, part: range, run: range) -> int | None:
        for gap in (gap for gap in GAPS if gap < len(run)):
            starts = {part[0], part[len(part) // 2] - gap // 2, part[-1] - gap}
            starts = {min(max(start, run[0]), run[-1] - gap) for start in starts}
            looks = (look for start in starts for look in self._looks(self._read(start), [start + gap]))
            if not any(look.sharing.exceeds(GAP_SHARED) for look in looks):
                return gap
        return None

    def _gather(self, run: range, gap: int | None, index: int) -> Neighbourhood | Verdict:
        if gap is None:
            return Verdict.SHARES_SPECKLE if len(run) > 1 else Verdict.UNSCANNED
        # Whole gaps come first, since those frames share no speckle with one another either.
        distances = sorted(range(gap, REACH_GAPS * gap + 1), key=lambda distance: distance % gap > 0)
        offsets = [
            way * distance for distance in distances for way in (-1, 1) if index + way * distance in run
        ]
        offsets = sorted(offsets[:MOST_NEIGHBOURS], key=abs)
        fixed = self._read(index)
        looks = list(self._looks(fixed, [index + offset for offset in offsets]))
        kept = {offset: look for offset, look in zip(offsets, looks, strict=True) if look.partner}
        if not kept:
            return looks[0].verdict if looks else Verdict.SHARES_SPECKLE
        shared = float(np.mean([look.sharing.correlation for look in kept.values()]))
        partners = [look.partner for look in kept.values() if look.partner]
        return Neighbourhood(index, fixed, partners, Neighbours(tuple(kept), gap, shared))

    def _looks(self, fixed: np.ndarray, others: list[int]) -> Iterator[_Look]:
        levels = pyramid(fixed)
        tissue = tissue_mask(fixed)
        for index in others:
            moving = self._read(index)
            if not tissue.any() or np.ptp(moving) == 0:
                yield _Look(Verdict.BLANK)
                continue
            weights = small_motion(levels, pyramid(moving), fixed.shape)
            verdict, partner = moved(fixed, moving, field_of(weights, fixed.shape))
            sharing = shared_speckle(fixed, partner.pixels, tissue & partner.seen.mask())
            if sharing.exceeds(MOST_SHARED):
                verdict = Verdict.SHARES_SPECKLE
            elif verdict == Verdict.KEPT and np.isnan(sharing.correlation):
                verdict = Verdict.BLANK
            yield _Look(verdict, partner if verdict == Verdict.KEPT else None, sharing)

    def why_none(self) -> str:
        """The commonest cause so far, and its cure."""
        ((verdict, _),) = self.failures.most_common(1)
        if verdict == Verdict.UNSCANNED:
            return "no frame of it has a neighbour. Give a volume, a recording or repeats"
        if verdict == Verdict.BLANK:
            return "its frames show no tissue. Check the scan and its profile"
        if verdict == Verdict.SHARES_SPECKLE:
            longest = max(len(run) for _, run in self._parts)
            return (
                f"frames up to {max(gap for gap in GAPS if gap < longest)} apart share their speckle, as "
                "under a still probe, and shared speckle passes for anatomy. Sweep the probe across the skin"
            )
        if (gap := max(self._gap(part, run) or 0 for part, run in self._parts)) > 1:
            return (
                f"frames under {gap} apart share their speckle, and those further apart show other anatomy. "
                "Scan each place several times"
            )
        return (
            "its consecutive frames show different anatomy: they are unrelated, out of order or far apart. "
            "Give a densely sampled volume, or repeats"
        )


def describe_neighbours(used: Iterable[Neighbours | None]) -> str:
    """What to tell the user, from each truth frame's `neighbours`. Empty if none has any."""
    found = [each for each in used if each]
    if not found:
        return ""
    distances = [abs(offset) for each in found for offset in each.offsets]
    apart = " to ".join(map(str, sorted({min(distances), max(distances)})))
    shared = max(0.0, float(np.mean([each.shared_speckle for each in found])))
    return (
        f"For {len(found)} {'frame' if len(found) == 1 else 'frames'} with one repeat, aligned neighbouring "
        f"frames serve as the truth. They lie {apart} {'frame' if apart == '1' else 'frames'} away, far "
        f"enough not to share speckle (measured correlation {shared:.2f})."
    )
