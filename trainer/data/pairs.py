"""A data set's inputs and targets, read once into one flat file from which any crop costs one small read."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from filelock import FileLock

from edge.measures.regions import SMOOTHING_PX, tissue_mask
from edge.measures.signal import signal_levels
from edge.truth import Neighbours, NoTruth
from firmware_bridge.console import note, progress
from firmware_bridge.errors import UserError
from firmware_bridge.frames import from_unit, to_unit
from firmware_bridge.output import NO_KIND, checked_output
from firmware_bridge.profile import Profile
from firmware_bridge.readers import open_source
from firmware_bridge.readers.finding import find_scans
from firmware_bridge.scale import Clipping
from firmware_bridge.source import Source, content_hash
from trainer.data.targets import evenly, with_targets

Data = Path | Sequence[Path]  # scans, a lab's files, recordings, or folders of them
RUN_RECORD = "run.json"


@dataclass(frozen=True)
class Pair:
    subject: str
    scan: str  # the hash of its scan's first frame
    hash: str
    offset: int  # in bytes, of uint16 (depth, input and target, A-line)
    depth: int
    alines: int
    tissue_level: float  # what `smoothed` exceeds in tissue
    signal: dict[str, float]
    window_db: list[float] | None
    neighbours: Neighbours | None = None  # the frames that made its target, where it had no repeats
    margins: tuple[int, int] = (0, 0)  # stored A-lines to its left and right that are no part of it

    def cut(self, aline: int) -> tuple["Pair", "Pair"]:
        """What lies before that A-line, and the rest."""
        left, right = self.margins
        rest = self.alines - aline
        return (
            replace(self, alines=aline, margins=(left, right + rest)),
            replace(self, alines=rest, margins=(left + aline, right)),
        )


class Pairs:
    """`folder` keeps the file, so that other processes and a resumed run need not read the scans again."""

    def __init__(self, data: Data, folder: Path, profile: Profile | None, most: int | None = None) -> None:
        paths = scans_of(data, profile)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._pixels = folder / "pairs.u16"
        index = folder / "pairs.json"
        with FileLock(folder / "lock"):
            if not (index.exists() and self._pixels.exists()):
                index.unlink(missing_ok=True)
                with checked_output(self._pixels, NO_KIND, replace=True) as draft, draft.open("wb") as file:
                    pairs = _copy_all(paths, profile, most, file)
                with checked_output(index, NO_KIND) as draft:
                    draft.write_text(json.dumps([asdict(pair) for pair in pairs]))
        self.all = [_pair_from(fields) for fields in json.loads(index.read_text())]

    def read(self, pair: Pair, top: int = 0, rows: int | None = None) -> np.ndarray:
        """(input and target, depth, A-line) in 0..1."""
        rows = min(rows or pair.depth, pair.depth - top)
        left, right = pair.margins
        row = 2 * (left + pair.alines + right)
        band = np.fromfile(self._pixels, np.uint16, rows * row, offset=pair.offset + 2 * top * row)
        return to_unit(band.reshape(rows, 2, -1)[:, :, left : left + pair.alines].transpose(1, 0, 2))


def scans_of(data: Data, profile: Profile | None) -> list[Path]:
    """Each once. The pictures in a run's folder are no scan, even where that lies among a lab's files."""
    places = [data] if isinstance(data, Path) else data
    scans = {scan.resolve(): scan for place in places for scan in find_scans(place, profile)}
    return [scan for scan in scans.values() if scan in places or not (scan / RUN_RECORD).is_file()]


def window_of(pairs: Sequence[Pair]) -> list[float] | None:
    """The dB window that they share, if any declares one."""
    return next((pair.window_db for pair in pairs if pair.window_db), None)


def smoothed(target: np.ndarray) -> np.ndarray:
    return cv2.blur(target, (SMOOTHING_PX, SMOOTHING_PX))


def _pair_from(fields: dict[str, Any]) -> Pair:
    neighbours = fields.pop("neighbours", None)
    return Pair(**fields, neighbours=neighbours and Neighbours(**neighbours))


def _copy_all(paths: list[Path], profile: Profile | None, most: int | None, file: BinaryIO) -> list[Pair]:
    """A scan that can have no sound truth is left out, as the audit leaves it out."""
    pairs: list[Pair] = []
    subjects: dict[str, str] = {}
    refusals = []
    clipping = Clipping()
    for number, path in enumerate(paths, 1):
        with open_source(path, profile) as source:
            label = f"Reading scan {number} of {len(paths)}"
            try:
                found = list(_copy_scan(source, most and max(2, most // len(paths)), label, file))
            except NoTruth as error:
                found = []
                refusals.append(str(error))
            source.clipping.check(path)
            clipping.add(source.clipping)
        if found and subjects.setdefault(found[0].scan, found[0].subject) != found[0].subject:
            raise UserError(f"{path} is in the data set twice, under two subjects. Remove one copy.")
        pairs += found
    if not pairs:
        blank = "The scans hold only blank or unaligned frames. Check them with edge-truth."
        raise NoTruth("\n".join(refusals) or blank)
    windows = {tuple(pair.window_db) for pair in pairs if pair.window_db}
    if len(windows) > 1:
        raise UserError(
            f"The scans have different dB windows, {sorted(windows)}. Import all with one profile."
        )
    for refusal in refusals:
        note(f"Left out: {refusal}")
    clipping.report()
    return pairs


def _copy_scan(source: Source, most: int | None, label: str, file: BinaryIO) -> Iterator[Pair]:
    scan = next(filter(None, map(content_hash, source.inputs())), "")
    subject = source.info.subject.strip().casefold()
    window_db = source.info.window_db and list(source.info.window_db)
    indices = evenly(source.frame_count, most) if most and scan else None
    count = len(indices) if indices else source.frame_count
    for frame, target in progress(with_targets(source, indices), count, label):
        if not (name := content_hash(frame.repeats[0])):
            continue
        noisy = frame.repeats[0][frame.region]
        target = target[frame.region]
        tissue_level = float(smoothed(target).min(where=tissue_mask(target), initial=1))
        levels = signal_levels(frame.repeats[0])
        depth, alines = noisy.shape
        offset = file.tell()
        file.write(from_unit(np.stack([noisy, target], 1), np.uint16).data)
        yield Pair(
            subject, scan, name, offset, depth, alines, tissue_level, levels, window_db, frame.neighbours
        )
