"""The scans under audit: whose they are, which models saw them, and an even sample of their frames."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.audit.means import Group
from edge.audit.refusals import refuse_denoised
from edge.audit.scoring import Truths
from edge.graph.metadata import ModelInfo
from edge.measures.regions import Patches
from edge.truth import NoTruth, check_truth, with_truth
from firmware_bridge.console import progress
from firmware_bridge.profile import Profile
from firmware_bridge.readers import open_source
from firmware_bridge.readers.finding import find_scans
from firmware_bridge.source import ScanInfo, Source, content_hash


@dataclass(frozen=True, eq=False)
class Entry:
    path: Path
    profile: Profile | None
    name: str
    info: ScanInfo
    frames: int
    dtype: np.dtype
    has_truth: bool

    @property
    def group(self) -> Group:
        """A scan that names no subject is a subject of its own."""
        return Group(self.info.subject or self.name, self.info.site or "unnamed")

    def open(self) -> Source:
        return open_source(self.path, self.profile)

    def read(self, frames: Iterable[int]) -> Iterator[Truths]:
        """Passes over frames that have no truth."""
        with self.open() as source:
            yield from map(Truths, with_truth(source, frames))


class FrameAt(NamedTuple):
    scan: Entry
    frame: int

    def __str__(self) -> str:
        return f"{self.scan.name}, frame {self.frame}"


class Sample:
    """Takes evenly spaced frames of some scans as they go by. For a skipped frame it takes the next."""

    def __init__(self, scans: Sequence[Entry], size: int) -> None:
        *starts, total = itertools.accumulate((scan.frames for scan in scans), initial=0)
        self._starts, self._spacing = dict(zip(scans, starts, strict=True)), Fraction(total, size)
        self.places: list[FrameAt] = []

    def takes(self, place: FrameAt) -> bool:
        start = self._starts.get(place.scan)
        if start is None or start + place.frame + 1 <= len(self.places) * self._spacing:
            return False
        self.places.append(place)
        return True


class Survey(NamedTuple):
    usable: list[Entry]
    refusals: list[str]  # why each of the others can have no truth
    files: list[Path]


def survey(data: Sequence[Path], profile: Profile | None, patches: Patches) -> Survey:
    """Opens every scan, so that a bad one is refused before any work is done."""
    found = Survey([], [], [])
    for path, name in _named_scans(data, profile).items():
        with open_source(path, profile) as source:
            found.files.extend(source.files)
            refuse_denoised(source)
            source.clipping.check(path)
            patches.check_fit(source.frame_shape, path)
            try:
                check_truth(source)
            except NoTruth as error:
                found.refusals.append(str(error))
                continue
            found.usable.append(
                Entry(path, profile, name, source.info, source.frame_count, source.dtype, source.has_truth)
            )
    if not found.usable:
        raise NoTruth("\n".join(found.refusals))
    return found


def _named_scans(data: Sequence[Path], profile: Profile | None) -> dict[Path, str]:
    """Each scan once, under a name that no other has."""
    scans = {}
    for given in data:
        for path in find_scans(given, profile):
            name = path.resolve().name if path == given else str(path.relative_to(given))
            scans[path.resolve()] = path, name
    uses = Counter(name for _, name in scans.values())
    return {path: name if uses[name] == 1 else str(path) for path, name in scans.values()}


def seen_subjects(scans: Sequence[Entry], models: Sequence[ModelInfo]) -> list[set[str]]:
    """For each model, the subjects with any input frame among those that its training saw."""
    known = [set(model.seen or ()) - {""} for model in models]
    seen: list[set[str]] = [set() for _ in models]
    if any(known):
        total = sum(scan.frames for scan in scans)
        for subject, frame in progress(_inputs(scans), total, "Looking for training frames"):
            name = content_hash(frame)
            for subjects, names in zip(seen, known, strict=True):
                if name in names:
                    subjects.add(subject)
    return seen


def unseen_scans(scans: Sequence[Entry], seen: Sequence[set[str]]) -> list[Entry]:
    """Those on which all engines are judged alike. An engine that saw everyone cannot be, and has no say."""
    everyone = {scan.group.subject for scan in scans}
    with_a_say = [subjects for subjects in seen if subjects != everyone]
    unseen = everyone.difference(*with_a_say) if with_a_say else set()
    return [scan for scan in scans if scan.group.subject in unseen]


def _inputs(scans: Iterable[Entry]) -> Iterator[tuple[str, np.ndarray]]:
    for scan in scans:
        with scan.open() as source:
            yield from ((scan.group.subject, frame) for frame in source.inputs())


def look_ahead(scans: Sequence[Entry], count: int) -> Iterator[tuple[FrameAt, Truths]]:
    """The first frame with a truth and tissue in each of `count` equal parts of all the frames."""
    places = [FrameAt(scan, frame) for scan in scans for frame in range(scan.frames)]
    for number in range(count):
        part = places[number * len(places) // count : (number + 1) * len(places) // count]
        yield from itertools.islice(_with_tissue(part), 1)


def _with_tissue(places: Iterable[FrameAt]) -> Iterator[tuple[FrameAt, Truths]]:
    for scan, own in itertools.groupby(places, lambda place: place.scan):
        for truths in scan.read([place.frame for place in own]):
            if truths.tissue.any():
                yield FrameAt(scan, truths.frame.index), truths
