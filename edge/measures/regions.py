"""Where a frame holds tissue, even patches and edges, and the figures measured there."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge.measures.metrics import local_mean, ratio
from firmware_bridge.errors import UserError
from firmware_bridge.frames import Shape

Box = tuple[slice, slice]  # (depth, A-line)

SMOOTHING_PX = 15
TISSUE_SHARE = 0.25  # of the way from the noise floor to the brightest tissue
LEAST_TISSUE = 10 / 255  # above the floor: smoothed noise stays below this
TILE_PX, TILES = 16, 8
EDGE_SIGMA_PX, EDGE_PERCENTILE = 2, 95


def tissue_mask(truth: np.ndarray) -> np.ndarray:
    """True where a picture in 0..1 stands clearly above its noise floor."""
    smooth = cv2.blur(truth, (SMOOTHING_PX, SMOOTHING_PX))
    floor, peak = np.percentile(smooth[::4, ::4], (5, 99))
    return smooth > floor + max(TISSUE_SHARE * (peak - floor), LEAST_TISSUE)


@dataclass(frozen=True)
class Patches:
    """Even patches of tissue and of background, where all that varies is noise."""

    signal: tuple[Box, ...] = ()
    background: tuple[Box, ...] = ()

    def check_fit(self, shape: Shape, scan: Path) -> None:
        for rows, columns in (*self.signal, *self.background):
            if rows.stop > shape[0] or columns.stop > shape[1]:
                raise UserError(
                    f"The region {rows.start}:{rows.stop},{columns.start}:{columns.stop} does not fit the "
                    f"{shape[0]} x {shape[1]} frames of {scan}. Give depths first, then A-lines."
                )

    def completed(self, truth: np.ndarray, tissue: np.ndarray, empty: np.ndarray) -> "Patches":
        """With the flattest tiles of the truth for whichever kind was not given."""
        smooth = local_mean(truth)
        unevenness = _tile_means(np.square(smooth)) - np.square(_tile_means(smooth))
        has_data = _tile_means(cv2.absdiff(truth, smooth)) > 1e-6  # padding is perfectly flat

        def flattest(mask: np.ndarray) -> tuple[Box, ...]:
            usable = (_tile_means(mask.astype(np.float32)) > 0.999) & has_data
            corners = np.argwhere(usable)[np.argsort(unevenness[usable])[:TILES]] * TILE_PX
            return tuple(
                (slice(row, row + TILE_PX), slice(column, column + TILE_PX)) for row, column in corners
            )

        return Patches(self.signal or flattest(tissue), self.background or flattest(empty))

    def figures(self, image: np.ndarray) -> dict[str, float]:
        signal, signal_variance = _level(image, self.signal)
        background, background_variance = _level(image, self.background)
        return {
            "cnr": ratio(signal - background, math.sqrt(signal_variance + background_variance)),
            "enl": ratio(signal**2, signal_variance),
        }


def _tile_means(image: np.ndarray) -> np.ndarray:
    rows, columns = (side // TILE_PX for side in image.shape)
    return cv2.resize(
        image[: rows * TILE_PX, : columns * TILE_PX], (columns, rows), interpolation=cv2.INTER_AREA
    )


def _level(image: np.ndarray, boxes: tuple[Box, ...]) -> tuple[float, float]:
    """The mean, and the variance within a box."""
    if not boxes:
        return math.nan, math.nan
    means, deviations = np.reshape([cv2.meanStdDev(image[box]) for box in boxes], (-1, 2)).T
    return means.mean(), np.square(deviations).mean()


class Edges:
    """The crests of the truth's steepest edges in tissue, and the way that each one faces."""

    def __init__(self, truth: np.ndarray, tissue: np.ndarray, raw: np.ndarray) -> None:
        smooth = cv2.GaussianBlur(truth, (0, 0), EDGE_SIGMA_PX)
        down, across = (cv2.Sobel(smooth, -1, dx, 1 - dx, scale=4096).astype(np.int16) for dx in (0, 1))
        steep = float(np.percentile(np.hypot(down[::4, ::4], across[::4, ::4]), EDGE_PERCENTILE))
        crests = (cv2.Canny(across, down, steep, steep, L2gradient=True) > 0) & tissue
        rows, columns = np.divmod(np.flatnonzero(crests[1:-1, 1:-1]), truth.shape[1] - 2)
        self._at = rows + 1, columns + 1
        self._facing = down[self._at], across[self._at]
        self._raw_slope = self._slope(raw)

    def sharpness(self, image: np.ndarray) -> float:
        """The share of the raw scan's slope that a picture has."""
        return ratio(self._slope(image), self._raw_slope)

    def _slope(self, image: np.ndarray) -> float:
        """Signed, so that noise cancels and does not pass for sharpness."""
        rows, columns = self._at
        down = image[rows + 1, columns] - image[rows - 1, columns]
        across = image[rows, columns + 1] - image[rows, columns - 1]
        return float((down * self._facing[0] + across * self._facing[1]).sum())
