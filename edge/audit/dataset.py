"""The scans under audit: whose they are, which models saw them, and an even sample of their frames."""

import itertools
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
from edge.truth import with_truth
from firmware_bridge.console import progress
from firmware_bridge.profile import Profile
from firmware_bridge.readers import open_source
from firmware_bridge.source import ScanInfo, Source, content_hash


@dataclass(frozen=True, eq=False)
class Entry:
    path: Path
    profile: Profile | None
    name: str
    info: ScanInfo
    frames: int
    dtype: np.dtype
    registered: bool

    @property
    def group(self) -> Group:
        """A scan that names no subject is a subject of its own."""
        return Group(self.info.subject or self.name, self.info.site or "unnamed")

    def open(self) -> Source:
        return open_source(self.path, self.profile)

    def read(self, frames: Iterable[int]) -> Iterator[Truths]:
        """Passes over frames whose repeats cannot be registered."""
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


def survey(data: Path, paths: Sequence[Path], profile: Profile | None, patches: Patches) -> list[Entry]:
    """Opens every scan, so that a bad one is refused before any work is done."""
    scans = []
    for path in paths:
        with open_source(path, profile) as source:
            refuse_denoised(source)
            patches.check_fit(source.frame_shape, path)
            name = path.resolve().name if path == data else str(path.relative_to(data))
            scans.append(
                Entry(path, profile, name, source.info, source.frame_count, source.dtype, source.has_truth)
            )
    return scans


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


def _inputs(scans: Iterable[Entry]) -> Iterator[tuple[str, np.ndarray]]:
    for scan in scans:
        with scan.open() as source:
            yield from ((scan.group.subject, frame) for frame in source.inputs())


def look_ahead(scans: Sequence[Entry], count: int) -> Iterator[Truths]:
    """The first usable frame in each of `count` equal runs of all the frames."""
    places = [FrameAt(scan, frame) for scan in scans for frame in range(scan.frames)]
    for run in range(count):
        part = places[run * len(places) // count : (run + 1) * len(places) // count]
        by_scan = itertools.groupby(part, lambda place: place.scan)
        usable = (truths for scan, own in by_scan for truths in scan.read([place.frame for place in own]))
        yield from itertools.islice(usable, 1)
