"""One frame's truths, and every figure of a picture against them."""

import itertools
import math

import cv2
import numpy as np

from edge.audit.means import Means
from edge.measures.metrics import (
    GRID_PERIODS,
    Moments,
    decibels,
    grid_ratios,
    mean,
    mean_similarity,
    mse,
    psnr,
    ratio,
    ssim_map,
)
from edge.measures.regions import Edges, Patches, tissue_mask
from edge.truth import TruthFrame

MOST_WORTH = 100  # an error this far below the input's is lost in the truth's own noise
GRIDS = [f"grid_{period}_{way}" for period in GRID_PERIODS for way in ("depth", "sideways")]
FIGURES = [
    *(
        name.format(area + truth)
        for area in ("", "_tissue")
        for truth in ("", "_left_out")
        for name in ("psnr{}_db", "ssim{}")
    ),
    *("psnr_strict_db", "over_blur_db", "cnr", "enl", "sharpness", *GRIDS, "_error", "_input_error"),
]


class Truths:
    """Pictures come whole and are scored inside `region`, the part that every repeat saw."""

    def __init__(self, frame: TruthFrame) -> None:
        self.frame, self.region = frame, frame.region
        self.repeats = frame.repeats[(slice(None), *frame.region)]
        self.input, self.full = self.repeats[0], frame.truth[frame.region]
        self.left_out = self.repeats[1:].mean(axis=0) if len(self.repeats) > 1 else None
        self.strict = self.full if self.left_out is None else self.left_out
        self.tissue = tissue_mask(self.full)
        self.spare_repeats = frame.repeats[: max(1, len(frame.repeats) - 1)]  # the mean of all is the truth

    def strict_psnr(self, image: np.ndarray) -> float:
        return psnr(image[self.region], self.strict, self.tissue)

    def uncropped(self, mask: np.ndarray) -> np.ndarray:
        whole = np.zeros(self.frame.truth.shape, bool)
        whole[self.region] = mask
        return whole

    def repeat_correlation(self) -> float:
        """Of the finest grain in tissue, between the input and the next repeat."""
        if self.left_out is None:
            return math.nan
        first, second = (cv2.Sobel(repeat, -1, 1, 1) for repeat in self.repeats[:2])
        return ratio(2 * mean(first * second, self.tissue), mean(first**2 + second**2, self.tissue))


class Scorer:
    def __init__(self, truths: Truths, given: Patches, blurred: np.ndarray) -> None:
        self._truths = truths
        self._areas = {"": None, "_tissue": truths.tissue}
        tissue, empty = truths.uncropped(truths.tissue), truths.uncropped(~truths.tissue)
        self._patches = given.completed(truths.frame.truth, tissue, empty)
        self._edges = Edges(truths.strict, truths.tissue, truths.input)
        self._full = Moments(truths.full)
        self._left_out = None if truths.left_out is None else Moments(truths.left_out)
        self._blur_db = truths.strict_psnr(blurred)
        self._noise_on = self._noise()
        self._input_error = mse(truths.input, truths.strict, truths.tissue) - self._truth_noise("_tissue", 1)

    def figures(self, whole: np.ndarray, repeats_used: int = 1) -> dict[str, float]:
        """Of a picture made from the first `repeats_used` repeats."""
        truths = self._truths
        image = Moments(whole[truths.region])
        figures = self._patches.figures(whole) | self._against(image, self._full, "")
        figures["sharpness"] = self._edges.sharpness(image.image)
        figures |= zip(GRIDS, itertools.chain(*grid_ratios(whole).values()), strict=True)
        if self._left_out and repeats_used == 1:
            figures |= self._against(image, self._left_out, "_left_out")
        elif self._left_out:
            figures |= self._average_left_out(image.image, repeats_used)
        strict_db = figures["psnr_tissue_left_out_db" if self._left_out else "psnr_tissue_db"]
        error = 10 ** (-strict_db / 10) - self._truth_noise("_tissue", 1)
        if math.isfinite(error):
            figures |= {"_error": error, "_input_error": self._input_error}
        return figures | {"psnr_strict_db": strict_db, "over_blur_db": strict_db - self._blur_db}

    def _against(self, image: Moments, truth: Moments, suffix: str) -> dict[str, float]:
        errors, similarity = np.square(image.image - truth.image), ssim_map(image, truth)
        figures = {}
        for area, mask in self._areas.items():
            figures[f"psnr{area}{suffix}_db"] = decibels(mean(errors, mask))
            figures[f"ssim{area}{suffix}"] = mean_similarity(similarity, mask)
        return figures

    def _average_left_out(self, image: np.ndarray, used: int) -> dict[str, float]:
        """An average leaves fewer repeats for its truth, so that truth's extra noise is taken off."""
        truths = self._truths
        rest = truths.repeats[used:].mean(axis=0)
        errors = np.square(image - rest)
        figures = {"sharpness": Edges(rest, truths.tissue, truths.input).sharpness(image)}
        for area, mask in self._areas.items():
            extra_noise = self._truth_noise(area, used) - self._truth_noise(area, 1)
            figures[f"psnr{area}_left_out_db"] = decibels(mean(errors, mask) - extra_noise)
        return figures

    def _noise(self) -> dict[str, float]:
        """One repeat's variance, from the scatter among those that are not the input."""
        others, centre = self._truths.repeats[1:], self._truths.strict
        if len(others) < 2:
            return dict.fromkeys(self._areas, math.nan)
        scatter = np.zeros_like(centre)
        for repeat in others:
            cv2.accumulateSquare(repeat - centre, scatter)
        return {area: mean(scatter, mask) / (len(others) - 1) for area, mask in self._areas.items()}

    def _truth_noise(self, area: str, repeats_left_out: int) -> float:
        return ratio(self._noise_on[area], len(self._truths.repeats) - repeats_left_out)


def pooled_figures(means: Means) -> Means:
    """The figures that are taken from the means over frames, and not frame by frame."""
    input_error = np.where(means["_input_error"] > 0, means["_input_error"], np.nan)
    return {
        "repeats_worth": input_error / np.maximum(means["_error"], input_error / MOST_WORTH),
        "grid": np.fmax.reduce([means[name] for name in GRIDS]),
    }
