"""What an engine is compared with besides blurs: the input, averaged repeats and classical filters."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import cv2
import numpy as np

from edge.audit.blurs import Trial, score
from edge.measures.metrics import mse
from firmware_bridge.console import import_extra
from firmware_bridge.frames import from_unit, to_unit

INPUT, BLUR, PAPER_BLUR = "input", "blur", "blur for PSNR"
AVERAGES = {f"average of {count}": count for count in (2, 3, 4)}
CLASSICAL_TUNING_PIXELS = 2**16  # of each frame
CLASSICAL_TUNING_FRAMES = 2


def averages(repeats: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The input, then the averages that there are repeats for."""
    totals = itertools.accumulate(repeats)
    for count, (name, total) in enumerate(zip([INPUT, *AVERAGES], totals, strict=False), 1):
        yield name, total / np.float32(count)


def _non_local_means(frame: np.ndarray, noise: float, window: int) -> np.ndarray:
    return to_unit(cv2.fastNlMeansDenoising(from_unit(frame, np.uint8), None, 255 * noise, window))


def _wiener(frame: np.ndarray, noise: float, window: int) -> np.ndarray:
    from scipy.signal import wiener

    margin = window // 2  # scipy pads with black
    with np.errstate(divide="ignore", invalid="ignore"):
        clean = wiener(np.pad(frame, margin, "reflect").astype(float), window, noise**2)
    return clean[margin:-margin, margin:-margin].astype(np.float32)


def _bm3d(frame: np.ndarray, noise: float) -> np.ndarray:
    return import_extra("bm3d", "bm3d").bm3d(frame, noise).astype(np.float32)


# Each filter, the multiples of the measured noise to try, and its other settings.
CLASSICAL: dict[str, tuple[Callable[..., np.ndarray], tuple[float, ...], list[dict[str, int]]]] = {
    "nlm": (_non_local_means, (0.5, 0.7, 1, 1.4, 2), [{"window": side} for side in (3, 7, 11)]),
    "wiener": (_wiener, (0.7, 1, 1.4, 2, 3), [{"window": side} for side in (3, 5, 7, 11, 15)]),
    "bm3d": (_bm3d, (0.7, 1, 1.4, 2), [{}]),
}


def tune_classical(name: str, trials: Sequence[Trial]) -> partial[np.ndarray]:
    apply, strengths, settings = CLASSICAL[name]
    richest = sorted(trials, key=lambda trial: -trial.mask.mean())[:CLASSICAL_TUNING_FRAMES]
    strips = [trial.strip(CLASSICAL_TUNING_PIXELS) for trial in richest]
    noise = math.sqrt(np.mean([mse(strip.input, strip.truth) for strip in strips]))
    filters = [partial(apply, noise=noise * times, **others) for times in strengths for others in settings]
    return max(filters, key=lambda candidate: score(candidate, strips))
