"""Features of known size and contrast, added to real frames."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from edge.measures.metrics import ratio

Spot = tuple[int, int]  # (depth, A-line) of a feature's centre

# Each is the set of points near a line: its half length in pixels, and its slope in degrees.
KINDS = {"lesion": (0, 0), "vessel": (12, 35), "layer": (24, 0)}
CORE_SHARE = 2 / 3  # of the width
SPOTS = 300  # tried in a frame
GAP_PX = 12  # between neighbours


@dataclass(frozen=True)
class Feature:
    kind: str = "lesion"
    size_px: int = 12  # a lesion's diameter, a vessel's width or a layer's thickness
    grey_levels: float = -20  # of 255; below zero is dark

    @functools.cached_property
    def _distance(self) -> np.ndarray:
        half_length, slope = KINDS[self.kind]
        sin, cos = np.sin(np.radians(slope)), np.cos(np.radians(slope))
        rows, columns = (int(half_length * along + self.size_px / 2) + 1 for along in (sin, cos))
        depth, aline = np.ogrid[-rows : rows + 1, -columns : columns + 1]
        along = np.clip(depth * sin + aline * cos, -half_length, half_length)
        return np.hypot(depth - along * sin, aline - along * cos).astype(np.float32)

    @functools.cached_property
    def cover(self) -> np.ndarray:
        """How much of each pixel of its box the feature covers."""
        return np.clip(self.size_px / 2 + 0.5 - self._distance, 0, 1)

    @functools.cached_property
    def core(self) -> np.ndarray:
        return self._distance <= CORE_SHARE * self.size_px / 2

    def box(self, spot: Spot) -> tuple[slice, slice]:
        rows, columns = (side // 2 for side in self.cover.shape)
        return slice(spot[0] - rows, spot[0] + rows + 1), slice(spot[1] - columns, spot[1] + columns + 1)

    def core_means(self, image: np.ndarray, spots: Iterable[Spot]) -> np.ndarray:
        return np.array([image[self.box(spot)][self.core].mean() for spot in spots])


def random_spots(
    feature: Feature, tissue: np.ndarray, rng: np.random.Generator, margin_px: int = 0
) -> list[Spot]:
    """Places, at any phase of the patch grid, where the feature would lie wholly in tissue."""
    box = np.ones([side + 2 * margin_px for side in feature.cover.shape], np.uint8)
    fits = cv2.erode(tissue.view(np.uint8), box, borderType=cv2.BORDER_CONSTANT, borderValue=[0])
    pixels = np.flatnonzero(fits.view(bool))
    return [divmod(int(pixel), fits.shape[1]) for pixel in rng.choice(pixels, min(len(pixels), SPOTS), False)]


def well_apart(feature: Feature, spots: list[Spot]) -> list[Spot]:
    rows, columns = (side + GAP_PX for side in feature.cover.shape)
    taken = np.zeros(np.max([(0, 0), *spots], axis=0) + 1, bool)
    kept: list[Spot] = []
    for depth, aline in spots:
        if not taken[depth, aline]:
            kept.append((depth, aline))
            taken[max(0, depth - rows + 1) : depth + rows, max(0, aline - columns + 1) : aline + columns] = (
                True
            )
    return kept


def find_spots(feature: Feature, tissue: np.ndarray, rng: np.random.Generator) -> list[Spot]:
    return well_apart(feature, random_spots(feature, tissue, rng))


def plant(frame: np.ndarray, feature: Feature, spots: Iterable[Spot]) -> np.ndarray:
    """A copy of a frame in 0..1 with the feature added. In log intensity that scales the reflectivity."""
    planted = frame.copy()
    for spot in spots:
        box = planted[feature.box(spot)]
        box += feature.cover * (feature.grey_levels / 255)
        box.clip(0, 1, out=box)
    return planted


def contrast_kept(
    denoise: Callable[[np.ndarray], np.ndarray], frame: np.ndarray, feature: Feature, spots: list[Spot]
) -> float:
    """The share of the contrast planted in the features' cores that comes through."""
    planted = plant(frame, feature, spots)
    sign = np.sign(feature.grey_levels)
    kept = feature.core_means(denoise(planted) - denoise(frame), spots).sum()
    return ratio(sign * kept, sign * feature.core_means(planted - frame, spots).sum())
