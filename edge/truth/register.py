"""Streams a scan's frames with every repeat moved onto repeat 0, or the reason why it cannot be."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat as always
from typing import TypeVar

import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

from edge.truth.mismatch import anatomy_differs
from edge.truth.motion import Motion, Verdict
from edge.truth.planes import DRIFTS, MAX_DRIFT
from edge.truth.pyramid import Pyramid, pyramid
from edge.truth.track import Match, track
from edge.truth.warps import Seen, field_of, resample
from firmware_bridge.frames import to_unit
from firmware_bridge.source import Source

Result = TypeVar("Result")
FindField = Callable[[np.ndarray, np.ndarray], np.ndarray | None]  # from (fixed, moving)

PART_FRAMES = 24  # frames that share their evidence about the hand; more than twice the largest drift
MAX_THREADS = 3  # each holds a part's pyramids, and more would only wait for the interpreter
LEAST_OVERLAP = 0.5


@dataclass(frozen=True)
class Partner:
    """One repeat, aligned."""

    pixels: np.ndarray
    seen: Seen
    field: np.ndarray


@dataclass(frozen=True)
class Registered:
    index: int
    fixed: np.ndarray
    motions: list[Motion]  # of repeats 1 and up
    partners: list[Partner]  # of those that were kept


def register(
    source: Source, indices: Iterable[int] | None = None, find_field: FindField | None = None
) -> Iterator[Registered]:
    """In order of frame. `find_field` replaces the built-in alignment, once the plane has been chosen."""
    wanted = set(range(source.frame_count) if indices is None else indices)
    libraries = ThreadpoolController()
    reading = threading.Lock()

    def read(repeat: int, frame: int) -> np.ndarray:
        with reading:
            return to_unit(source.read(repeat, frame))

    def follow(repeat: int, fixed: dict[int, Pyramid], run: range) -> dict[int, Match]:
        near = range(max(run.start, min(fixed) + DRIFTS[0]), min(run.stop, max(fixed) + DRIFTS[-1] + 1))
        return track(fixed, {frame: pyramid(read(repeat, frame)) for frame in near}, source.frame_shape)

    def align(
        repeat: int, match: Match, index: int, fixed: np.ndarray, run: range
    ) -> tuple[Motion, Partner | None]:
        drift = match.plane - index
        if int(match.plane) not in run:
            return Motion(Verdict.UNSCANNED, drift), None
        moving = read(repeat, match.plane)
        if np.ptp(fixed) == 0 or np.ptp(moving) == 0:
            return Motion(Verdict.BLANK), None
        if np.array_equal(fixed, moving):
            return Motion(Verdict.COPY), None
        if abs(drift) > MAX_DRIFT:
            return Motion(Verdict.DRIFTED, drift), None
        field = find_field(fixed, moving) if find_field else field_of(match.weights, source.frame_shape)
        if field is None:
            return Motion(Verdict.DIFFERENT), None
        verdict, partner = moved(fixed, moving, field)
        return (Motion.of(field, drift), partner) if verdict == Verdict.KEPT else (Motion(verdict), None)

    def each_repeat(work: Callable[..., Result], *arguments: Iterable) -> list[Result]:
        with libraries.limit(limits=1, user_api="blas"):  # on small matrices its threads only get in the way
            return list(pool.map(work, range(1, source.repeat_count), *arguments))

    with ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)) as pool:
        # Parts do not depend on `indices`, so a frame's truth is the same however it is asked for.
        for part, run in parts_of(source):
            if not (chosen := [index for index in part if index in wanted]):
                continue
            tracks = each_repeat(
                follow, always({frame: pyramid(read(0, frame)) for frame in part}), always(run)
            )
            for index in chosen:
                fixed = read(0, index)
                matches = [found[index] for found in tracks]
                aligned = each_repeat(align, matches, always(index), always(fixed), always(run))
                motions, partners = zip(*aligned, strict=True)
                yield Registered(index, fixed, list(motions), list(filter(None, partners)))


def parts_of(source: Source) -> list[tuple[range, range]]:
    """Each run of frames in nearly equal parts of at most `PART_FRAMES`, each with its run."""
    return [
        (range(part[0], part[-1] + 1), run)
        for run in source.runs
        for part in np.array_split(run, math.ceil(len(run) / PART_FRAMES))
    ]


def moved(fixed: np.ndarray, moving: np.ndarray, field: np.ndarray) -> tuple[Verdict, Partner]:
    """`moving` laid on `fixed`, and whether it then shows the same place."""
    # Lanczos, because a linear kernel would blur the truth and take up to half of the speckle's power.
    pixels, seen = resample(moving, field, cv2.INTER_LANCZOS4)
    partner = Partner(np.clip(pixels, 0, 1, out=pixels), seen, field)
    top, bottom, left, right = seen.box()
    if min((bottom - top) / fixed.shape[0], (right - left) / fixed.shape[1]) <= LEAST_OVERLAP:
        return Verdict.MOVED_AWAY, partner
    if anatomy_differs(fixed[top:bottom, left:right], pixels[top:bottom, left:right]):
        return Verdict.DIFFERENT, partner
    return Verdict.KEPT, partner
