"""Blurs tuned on the audited frames, and the one that an engine has to beat."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy import optimize

from edge.audit.scoring import Truths
from edge.measures.artefacts import grain_kept
from edge.measures.metrics import psnr
from edge.measures.planting import Feature, contrast_kept

Filter = Callable[[np.ndarray], np.ndarray]

SIGMA_LIMITS_PX = (0.25, 32)
TUNING_PIXELS = 2**19  # of each frame
MOST_LESION_ASKED = 0.98  # only the input itself keeps all, and that would be no rival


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
    strict = Trial(truths.input, truths.strict, truths.tissue)
    paper = Trial(truths.input, truths.full, np.ones_like(truths.tissue))
    return strict.strip(TUNING_PIXELS), paper.strip(TUNING_PIXELS)


def score(apply: Filter, trials: Iterable[Trial]) -> float:
    return sum(psnr(apply(trial.input), trial.truth, trial.mask) for trial in trials if trial.mask.any())


@dataclass(frozen=True)
class Blur:
    depth_px: float
    sideways_px: float
    input_share: float = 0  # mixed back in, as grain
    flat: bool = False  # a box in place of a Gaussian, which can keep more of a lesion

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        if self.flat:
            smooth = cv2.sepFilter2D(frame, -1, _box(self.sideways_px), _box(self.depth_px))
        else:
            smooth = cv2.GaussianBlur(frame, (0, 0), sigmaX=self.sideways_px, sigmaY=self.depth_px)
        return cv2.addWeighted(smooth, 1 - self.input_share, frame, self.input_share, 0)

    def lesion_kept(self) -> float:
        """A blur is linear, so an even field gives the answer for any tissue."""
        lesion = Feature()
        reach = lesion.size_px + math.ceil(2 * max(self.depth_px, self.sideways_px))
        field = np.full((2 * reach + 1, 2 * reach + 1), 0.5, np.float32)
        return contrast_kept(self, field, lesion, [(reach, reach)])


def _box(sigma: float) -> np.ndarray:
    half_width = math.sqrt(3) * sigma
    reach = math.ceil(half_width)
    taps = np.clip(half_width + 0.5 - np.abs(np.arange(-reach, reach + 1)), 0, 1)
    return taps / taps.sum()


def tune_blur(trials: Sequence[Trial], adjust: Callable[[Blur], Blur] = lambda blur: blur) -> Blur:
    """The best of those that `adjust` makes from plain ones."""

    def blur(log_sigmas: np.ndarray) -> Blur:
        return adjust(Blur(*np.exp(log_sigmas).tolist()))

    best = optimize.minimize(
        lambda log_sigmas: -score(blur(log_sigmas), trials),
        np.zeros(2),
        method="Nelder-Mead",
        bounds=[np.log(SIGMA_LIMITS_PX)] * 2,
        options={"initial_simplex": [[0, 0], [0.8, 0], [0.4, 0.8]], "xatol": 0.04, "fatol": math.inf},
    )
    return blur(best.x)


def matched_blur(trials: Sequence[Trial], grain: float, lesion_kept: float) -> Blur:
    """The best blur that has this much grain, and keeps at least this much of a 12-pixel lesion."""
    trials = [trial for trial in trials if trial.mask.any()]
    asked = min(lesion_kept, MOST_LESION_ASKED)

    def with_grain(plain: Blur) -> Blur:
        shares = [grain_kept(plain(trial.input), trial.input, trial.mask) for trial in trials]
        own = float(np.mean([share for share in shares if math.isfinite(share)] or 0))
        return replace(plain, input_share=min(1, (grain - own) / (1 - own))) if own < min(grain, 1) else plain

    def adjust(plain: Blur) -> Blur:
        blur = with_grain(plain)
        if blur.lesion_kept() >= asked:
            return blur
        # A narrower blur has more grain of its own, so less is mixed in, which costs a little of the lesion.
        return _narrowed(with_grain(replace(_narrowed(blur, asked), input_share=0)), asked)

    gaussian = tune_blur(trials, adjust)
    box = tune_blur(trials, lambda plain: adjust(replace(plain, flat=True)))
    return max(gaussian, box, key=lambda blur: score(blur, trials))


def _narrowed(blur: Blur, lesion_kept: float) -> Blur:
    def scaled(factor: float) -> Blur:
        return replace(blur, depth_px=factor * blur.depth_px, sideways_px=factor * blur.sideways_px)

    if blur.lesion_kept() >= lesion_kept:
        return blur
    return scaled(
        optimize.brentq(lambda factor: scaled(factor).lesion_kept() - lesion_kept, 0.01, 1, xtol=1e-3)
    )
