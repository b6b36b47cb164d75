"""What an engine is compared with: the input, averaged repeats, a tuned blur and classical filters."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from scipy import optimize

from edge.audit.scoring import Truths
from edge.measures.metrics import mse, psnr
from firmware_bridge.console import import_extra
from firmware_bridge.frames import from_unit, to_unit

Filter = Callable[[np.ndarray], np.ndarray]

INPUT, BLUR, PAPER_BLUR = "input", "blur", "blur for PSNR"
AVERAGES = {f"average of {count}": count for count in (2, 3, 4)}
SIGMA_LIMITS_PX = (0.25, 32)
BLUR_TUNING_PIXELS, CLASSICAL_TUNING_PIXELS = 2**19, 2**16  # of each frame
CLASSICAL_TUNING_FRAMES = 2


class Trial(NamedTuple):
    """A strip of an input with the truth and the area on which a filter is tuned."""

    input: np.ndarray
    truth: np.ndarray
    mask: np.ndarray

    def strip(self, pixels: int) -> "Trial":
        depth, alines = self.input.shape
        margin = max(0, alines - pixels // depth) // 2
        return Trial(*(picture[:, margin : alines - margin].copy() for picture in self))


def trials_of(truths: Truths) -> tuple[Trial, Trial]:
    """For the strict score, and for PSNR as papers report it."""
    strict = Trial(truths.input, truths.strict, truths.tissue).strip(BLUR_TUNING_PIXELS)
    return strict, Trial(truths.input, truths.full, np.ones_like(truths.tissue)).strip(BLUR_TUNING_PIXELS)


def _score(apply: Filter, trials: Iterable[Trial]) -> float:
    return sum(psnr(apply(trial.input), trial.truth, trial.mask) for trial in trials if trial.mask.any())


@dataclass(frozen=True)
class Blur:
    depth_px: float
    sideways_px: float

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(frame, (0, 0), sigmaX=self.sideways_px, sigmaY=self.depth_px)


def tune_blur(trials: Sequence[Trial]) -> Blur:
    best = optimize.minimize(
        lambda log_sigmas: -_score(Blur(*np.exp(log_sigmas)), trials),
        np.zeros(2),
        method="Nelder-Mead",
        bounds=[np.log(SIGMA_LIMITS_PX)] * 2,
        options={"initial_simplex": [[0, 0], [0.8, 0], [0.4, 0.8]], "xatol": 0.04, "fatol": math.inf},
    )
    return Blur(*np.exp(best.x).round(2).tolist())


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
    return max(filters, key=lambda candidate: _score(candidate, strips))
