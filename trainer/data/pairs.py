"""A data set's inputs and targets, read once into one flat file from which any crop costs one small read."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from filelock import FileLock

from edge.measures.regions import SMOOTHING_PX, tissue_mask
from edge.measures.signal import signal_levels
from edge.truth import TruthFrame, with_truth
from firmware_bridge.console import progress
from firmware_bridge.errors import UserError
from firmware_bridge.frames import from_unit, to_unit
from firmware_bridge.output import atomic_output
from firmware_bridge.profile import Profile
from firmware_bridge.readers import open_source
from firmware_bridge.readers.finding import find_scans
from firmware_bridge.source import Source, content_hash

TARGET_REPEATS = 6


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


class Pairs:
    """`folder` keeps the file, so that other processes and a resumed run need not read the scans again."""

    def __init__(self, data: Path, folder: Path, profile: Profile | None, most: int | None = None) -> None:
        paths = find_scans(data)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._pixels, index = folder / "pairs.u16", folder / "pairs.json"
        with FileLock(folder / "lock"):
            if not index.exists():
                with self._pixels.open("wb") as file:
                    pairs = _copy_all(paths, profile, most, file)
                with atomic_output(index) as draft:
                    draft.write_text(json.dumps([asdict(pair) for pair in pairs]))
        self.all = [Pair(**fields) for fields in json.loads(index.read_text())]

    def read(self, pair: Pair, top: int = 0, rows: int | None = None) -> np.ndarray:
        """(input and target, depth, A-line) in 0..1."""
        rows = min(rows or pair.depth, pair.depth - top)
        row = 2 * pair.alines
        band = np.fromfile(self._pixels, np.uint16, rows * row, offset=pair.offset + 2 * top * row)
        return to_unit(band.reshape(rows, 2, -1).transpose(1, 0, 2))


def window_of(pairs: Sequence[Pair]) -> list[float] | None:
    """The dB window that they share, if any declares one."""
    return next((pair.window_db for pair in pairs if pair.window_db), None)


def smoothed(target: np.ndarray) -> np.ndarray:
    return cv2.blur(target, (SMOOTHING_PX, SMOOTHING_PX))


def target_of(frame: TruthFrame) -> np.ndarray:
    """The truth; but an average of few repeats holds too much of the input's own speckle, so less of that."""
    repeats = frame.repeats
    if not 1 < len(repeats) < TARGET_REPEATS or np.abs(repeats.mean(0) - frame.truth).mean() > 1 / 255:
        return frame.truth
    return (repeats[0] + (TARGET_REPEATS - 1) * repeats[1:].mean(0)) / TARGET_REPEATS


def _copy_all(paths: list[Path], profile: Profile | None, most: int | None, file: BinaryIO) -> list[Pair]:
    pairs: list[Pair] = []
    subjects: dict[str, str] = {}
    for path in progress(paths, len(paths), "Reading", "scan"):
        with open_source(path, profile) as source:
            pairs += (found := _copy_scan(source, most and max(2, most // len(paths)), file))
        if found and subjects.setdefault(found[0].scan, found[0].subject) != found[0].subject:
            raise UserError(f"{path} is in the data set twice, under two subjects. Remove one copy.")
    if not pairs:
        raise UserError("The scans hold only blank or unaligned frames. Check them with edge-truth.")
    windows = {tuple(pair.window_db) for pair in pairs if pair.window_db}
    if len(windows) > 1:
        raise UserError(
            f"The scans have different dB windows, {sorted(windows)}. Import all with one profile."
        )
    return pairs


def _copy_scan(source: Source, most: int | None, file: BinaryIO) -> list[Pair]:
    scan = next(filter(None, map(content_hash, source.inputs())), "")
    subject = source.info.subject.strip().casefold()
    window_db = source.info.window_db and list(source.info.window_db)
    indices = range(0, source.frame_count, -(-source.frame_count // most)) if most and scan else None
    pairs = []
    for frame in with_truth(source, indices):
        if not (name := content_hash(frame.repeats[0])):
            continue
        noisy, target = frame.repeats[0][frame.region], target_of(frame)[frame.region]
        tissue_level = float(smoothed(target).min(where=tissue_mask(target), initial=1))
        levels = signal_levels(frame.repeats[0])
        depth, alines = noisy.shape
        pairs.append(Pair(subject, scan, name, file.tell(), depth, alines, tissue_level, levels, window_db))
        file.write(from_unit(np.stack([noisy, target], 1), np.uint16).data)
    return pairs
