"""One frame's truths, and every figure of a picture against them."""

import itertools
import math

import cv2
import numpy as np

from edge.audit.means import Means
from edge.measures.artefacts import SpotCounter, grain_kept
from edge.measures.metrics import (
    GRID_PERIODS,
    Moments,
    decibels,
    grid_ratios,
    mean,
    mean_similarity,
    mse,
    ratio,
    ssim_map,
)
from edge.measures.regions import Edges, Patches, tissue_mask
from edge.truth import TruthFrame
from edge.truth.speckle import shared_speckle

MOST_WORTH = 100  # an error this far below the input's is lost in the truth's own noise
ANATOMY_PX = 31  # a box this wide holds almost no speckle
GRIDS = [f"grid_{period}_{way}" for period in GRID_PERIODS for way in ("depth", "sideways")]
FIGURES = [
    *(
        name.format(area + truth)
        for area in ("", "_tissue")
        for truth in ("", "_left_out")
        for name in ("psnr{}_db", "ssim{}")
    ),
    *("psnr_strict_db", "over_blur_db", "cnr", "enl", "sharpness", *GRIDS, "_error", "_input_error"),
    *("grain_kept", "invented_spots"),
]


class Truths:
    """Pictures come whole and are scored inside `region`, the part that every repeat saw."""

    def __init__(self, frame: TruthFrame) -> None:
        self.frame, self.region = frame, frame.region
        self.repeats = frame.repeats[(slice(None), *frame.region)]
        self.input, self.full = self.repeats[0], frame.truth[frame.region]
        self.left_out = None if len(self.repeats) == 1 else self.repeats[1:].mean(axis=0)
        self.strict = self.full if self.left_out is None else self.left_out
        self.tissue = tissue_mask(self.full)
        # What may be averaged as a baseline: not all repeats, whose mean is the truth, and no neighbours
        self.spare_repeats = frame.repeats[: 1 if frame.neighbours else max(1, len(frame.repeats) - 1)]

    def uncropped(self, mask: np.ndarray) -> np.ndarray:
        whole = np.zeros(self.frame.truth.shape, bool)
        whole[self.region] = mask
        return whole

    def repeat_correlation(self) -> float:
        """Of the finest grain in tissue, between the input and the next repeat."""
        if self.left_out is None or self.frame.neighbours:
            return math.nan
        return shared_speckle(self.input, self.repeats[1], self.tissue).correlation


class Scorer:
    def __init__(self, truths: Truths, given: Patches) -> None:
        self._truths = truths
        self._areas = {"": None, "_tissue": truths.tissue}
        tissue, empty = truths.uncropped(truths.tissue), truths.uncropped(~truths.tissue)
        self._patches = given.completed(truths.frame.truth, tissue, empty)
        self._edges = Edges(truths.strict, truths.tissue, truths.input)
        self._full = Moments(truths.full)
        self._left_out = None if truths.left_out is None else Moments(truths.left_out)
        self._spots = SpotCounter(truths.input, truths.strict)
        self._noise_on = self._noise()
        self._input_error = mse(truths.input, truths.strict, truths.tissue) - self._truth_noise("_tissue", 1)

    def figures(self, whole: np.ndarray, repeats_used: int = 1) -> dict[str, float]:
        """Of a picture made from the first `repeats_used` repeats."""
        truths = self._truths
        image = Moments(whole[truths.region])
        figures = self._patches.figures(whole) | self._against(image, self._full, "")
        figures["sharpness"] = self._edges.sharpness(image.image)
        figures["grain_kept"] = grain_kept(image.image, truths.input, truths.tissue)
        figures["invented_spots"] = self._spots.invented(image.image) if truths.tissue.any() else math.nan
        figures |= zip(GRIDS, itertools.chain(*grid_ratios(whole).values()), strict=True)
        if self._left_out and repeats_used == 1:
            figures |= self._against(image, self._left_out, "_left_out")
        elif self._left_out:
            figures |= self._average_left_out(image.image, repeats_used)
        strict_db = figures["psnr_tissue_left_out_db" if self._left_out else "psnr_tissue_db"]
        error = 10 ** (-strict_db / 10) - self._truth_noise("_tissue", 1)
        if math.isfinite(error):
            figures |= {"_error": error, "_input_error": self._input_error}
        return figures | {"psnr_strict_db": strict_db}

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
        """The variance of one of the looks that are not the input."""
        truths = self._truths
        others, centre = truths.repeats[1:], truths.strict
        if not len(others):
            return dict.fromkeys(self._areas, math.nan)
        if truths.frame.neighbours or len(others) == 1:
            # Neighbours also scatter by their anatomy, and taking that off would flatter every method.
            # This takes the truth's own part of its difference from the input.
            anatomy = cv2.blur((centre + truths.input) / 2, (ANATOMY_PX, ANATOMY_PX))
            scatter = (centre - truths.input) * (centre - anatomy) * len(others)
        else:
            scatter = np.zeros_like(centre)
            for repeat in others:
                cv2.accumulateSquare(repeat - centre, scatter)
            scatter /= len(others) - 1
        return {area: mean(scatter, mask) for area, mask in self._areas.items()}

    def _truth_noise(self, area: str, repeats_left_out: int) -> float:
        return ratio(self._noise_on[area], len(self._truths.repeats) - repeats_left_out)


def pooled_figures(means: Means) -> Means:
    """The figures that are taken from the means over frames, and not frame by frame."""
    input_error = np.where(means["_input_error"] > 0, means["_input_error"], np.nan)
    return {
        "repeats_worth": input_error / np.maximum(means["_error"], input_error / MOST_WORTH),
        "grid": np.fmax.reduce([means[name] for name in GRIDS]),
    }
