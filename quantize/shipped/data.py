"""The shipped models' data set: simulated frames, and frames cut from public, MIT-licensed scans."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from edge.grain import MODEL_GRAIN
from firmware_bridge.console import progress
from firmware_bridge.frames import from_unit, to_unit
from firmware_bridge.readers import open_source
from firmware_bridge.readers.scans import create_scan
from firmware_bridge.source import ScanInfo, content_hash
from quantize.shipped.scanners import scanned
from quantize.shipped.scenes import random_scene
from trainer.data.crops import crop_start

RAW_DEPTH = 1024
TISSUE_ROWS = (380, 880)
SIMULATED_SHAPE, REAL_SHAPE = (192, 192), (144, 144)
VALIDATION_SUBJECTS = ("thumb", "simulated-validation")
# For each subject: frames to make, the A-lines from one column to the next, and how many part two speckles.
# The thumb's A-lines lie twice as far apart as the others'.
REAL = {"index": (1100, (11, 16), 5), "index2": (1100, (11, 16), 5), "thumb": (64, (6, 8), 3)}
SIMULATED = {"simulated": 10_000, "simulated-validation": 256}

MakePair = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]  # an input, and it with no speckle


def whole_frames(public: Path, subject: str) -> list[np.ndarray]:
    if raws := sorted(public.glob(f"raw/{subject}_*.raw")):
        return [np.fromfile(path, np.uint8).reshape(-1, RAW_DEPTH).T for path in raws]
    with open_source(public / "repeats" / f"{subject}.h5") as source:
        return [source.read(repeat, 0) for repeat in range(source.repeat_count)]


def seen_frames(public: Path) -> list[str]:
    """The models saw only cuts of the public frames, but an audit of those must still count them as seen."""
    frames = [frame for subject in REAL for frame in whole_frames(public, subject)]
    for path in sorted(public.glob("skin/train/*.h5")):  # other cuts of the same frames
        with open_source(path) as source:
            frames += source.inputs()
    return sorted(set(map(content_hash, frames)))


def simulated_pair(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return scanned(random_scene(rng, SIMULATED_SHAPE), rng)


def sparse_pair(
    frames: list[np.ndarray], strides: tuple[int, int], apart: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The scans are oversampled sideways, so the A-lines between an input's stand in for other repeats.

    Only those `apart` from every input column count, on both sides alike, or it would learn to keep speckle.
    """
    frame, stride = frames[rng.integers(len(frames))], int(rng.integers(*strides, endpoint=True))
    depth, alines = REAL_SHAPE
    step = 1 if rng.random() < 0.8 else 2  # finer speckle
    top = TISSUE_ROWS[0] + crop_start(TISSUE_ROWS[1] - TISSUE_ROWS[0], step * depth, rng)
    columns = stride * np.arange(alines) + rng.integers(stride, frame.shape[1] - stride * alines)
    between = np.arange(apart, stride - apart + 1)
    offsets = np.concatenate([[0], between, -between])
    rows = frame[top : top + step * depth : step]
    looks = to_unit(rows[:, columns + offsets[:, None]])  # (depth, look, A-line)
    if rng.random() < 0.1:
        looks = looks[::-1]
    if rng.random() < 0.6:  # another dB window
        looks = np.clip(looks * rng.uniform(0.8, 1.7) + rng.uniform(-0.06, 0.15), 0, 1)
    return looks[:, 0], looks[:, 1:].mean(1)


def _subjects(public: Path) -> Iterator[tuple[str, int, tuple[int, int], MakePair]]:
    for subject, (count, strides, apart) in REAL.items():
        yield subject, count, REAL_SHAPE, partial(sparse_pair, whole_frames(public, subject), strides, apart)
    for subject, count in SIMULATED.items():
        yield subject, count, SIMULATED_SHAPE, simulated_pair


def write_data(public: Path, folder: Path) -> None:
    for seed, (subject, count, shape, make_pair) in enumerate(_subjects(public)):
        info = ScanInfo(subject, simulated=subject in SIMULATED)
        write_pairs(folder, info, (count, *shape), make_pair, seed)


def write_pairs(
    folder: Path, info: ScanInfo, size: tuple[int, int, int], make_pair: MakePair, seed: int
) -> None:
    """A file that is already there stays, so that a resumed run finds the same data."""
    path, rng = folder / f"{info.subject}-pairs.h5", np.random.default_rng(seed)
    if path.exists():
        return
    with create_scan(path, info, 1, size[0], size[1:], np.uint16) as file:
        truth = file.create_dataset("truth", size, np.uint16)
        for index in progress(range(size[0]), size[0], info.subject):
            frame, free = make_pair(rng)
            file["repeats"][0, index] = from_unit(frame, np.uint16)
            truth[index] = from_unit(free + MODEL_GRAIN * (frame - free), np.uint16)
