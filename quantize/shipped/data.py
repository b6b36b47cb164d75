"""The shipped model's data set: simulated frames, and frames cut from public, MIT-licensed scans."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from firmware_bridge.console import progress
from firmware_bridge.frames import from_unit, to_unit
from firmware_bridge.readers import open_source
from firmware_bridge.readers.scans import create_scan
from firmware_bridge.source import ScanInfo
from quantize.shipped.lean import kept_lean
from quantize.shipped.scenes import SHAPE, simulated_pair
from trainer.data.crops import JPEG_BLOCK_PX, crop_start

RAW_DEPTH = 1024
TISSUE_ROWS = (400, 870)
VALIDATION_SUBJECTS = ("phantom", "simulated-validation")
# For each subject: frames to make, looks in a target, and the A-lines from one column to the next.
# The thumb's A-lines lie twice as far apart, so that four of them are as alike as six of the others.
REAL = {
    "index": (600, 6, (5, 6, 6, 7)),
    "index2": (600, 6, (5, 6, 6, 7)),
    "thumb": (200, 4, (4,)),
    "phantom": (32, 6, (6,)),
}
SIMULATED = {"simulated": 1000, "simulated-validation": 32}

MakePair = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]


def whole_frames(public: Path, subject: str) -> list[np.ndarray]:
    if raws := sorted(public.glob(f"raw/{subject}_*.raw")):
        return [np.fromfile(path, np.uint8).reshape(-1, RAW_DEPTH).T for path in raws]
    with open_source(public / "repeats" / f"{subject}.h5") as source:
        return [source.read(repeat, 0) for repeat in range(source.repeat_count)]


def neighbouring_looks(
    frames: list[np.ndarray], count: int, strides: tuple[int, ...], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The scans are oversampled sideways, so neighbouring A-lines stand in for repeats."""
    frame, stride = frames[rng.integers(len(frames))], rng.choice(strides)
    if rng.random() < 0.5:
        frame = frame[:, ::-1]
    top = rng.choice(range(TISSUE_ROWS[0], TISSUE_ROWS[1] - SHAPE[0], JPEG_BLOCK_PX))
    left = count + crop_start(frame.shape[1], stride * SHAPE[1] + 3 * count, rng) + rng.integers(count)
    columns = left + stride * np.arange(SHAPE[1]) + np.arange(1 - count, count)[:, None]
    looks = to_unit(frame[top : top + SHAPE[0]][:, columns])  # (depth, look, A-line)
    if rng.random() < 0.1:
        looks = looks[::-1]
    if rng.random() < 0.4:  # another dB window
        looks = np.clip(looks * rng.uniform(0.85, 1.25) + rng.uniform(-0.04, 0.1), 0, 1)
    leftward, rightward = looks[:, :count].mean(1), looks[:, count - 1 :].mean(1)
    return looks[:, count - 1], (leftward + rightward) / 2 + kept_lean((rightward - leftward) / 2)


def _subjects(public: Path) -> Iterator[tuple[str, int, MakePair]]:
    for subject, (count, looks, strides) in REAL.items():
        yield subject, count, partial(neighbouring_looks, whole_frames(public, subject), looks, strides)
    for subject, count in SIMULATED.items():
        yield subject, count, simulated_pair


def write_data(public: Path, folder: Path) -> None:
    """Files that are already there stay, so that a resumed run finds the same data."""
    for seed, (subject, count, make_pair) in enumerate(_subjects(public)):
        path, rng = folder / f"{subject}-pairs.h5", np.random.default_rng(seed)
        if path.exists():
            continue
        info = ScanInfo(subject, simulated=subject in SIMULATED)
        with create_scan(path, info, 1, count, SHAPE, np.uint16) as file:
            truth = file.create_dataset("truth", (count, *SHAPE), np.uint16)
            for frame in progress(range(count), count, subject):
                file["repeats"][0, frame], truth[frame] = (from_unit(x, np.uint16) for x in make_pair(rng))
    for path in public.glob("skin/train/*.h5"):
        if not (folder / path.name).exists():
            shutil.copy2(path, folder)
