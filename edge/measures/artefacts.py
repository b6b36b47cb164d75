"""What a denoised picture holds besides anatomy: speckle that was kept, and spots that were invented."""

import math

import cv2
import numpy as np

from edge.measures.metrics import mean, ratio
from firmware_bridge.frames import PROBE_SHAPE

SPOT_SIGMA_PX, SURROUND_PX = 2, 31
SPOT_GREY_LEVELS = 10  # half the contrast of a faint lesion
STRUCTURE_GREY_LEVELS, STRUCTURE_REACH_PX = 25, 15  # beside the skin's surface, an error is no spot


def finest_grain(picture: np.ndarray) -> np.ndarray:
    """Blind to layers and to stripes, so that nearly all of it is speckle."""
    return cv2.Sobel(picture, -1, 1, 1)


def grain_kept(picture: np.ndarray, frame: np.ndarray, tissue: np.ndarray) -> float:
    """The share of a frame's finest grain that is still in a picture made from it. It needs no truth."""
    own = finest_grain(frame)
    return ratio(mean(finest_grain(picture) * own, tissue), mean(own * own, tissue))


class SpotCounter:
    """Counts the spots, in plain places, that stand out more in a picture than in its input and its truth.

    Asking the input too means that a noisy truth, or one from another plane, does not make real spots false.
    """

    def __init__(self, frame: np.ndarray, truth: np.ndarray) -> None:
        own, true = _spot_contrast(frame), _spot_contrast(truth)
        margin = np.float32(SPOT_GREY_LEVELS / 255)
        structure = np.abs(own + true) / 2 > STRUCTURE_GREY_LEVELS / 255
        self._plain = cv2.dilate(structure.view(np.uint8), np.ones((STRUCTURE_REACH_PX,) * 2, np.uint8)) == 0
        self._darkest = np.minimum(np.minimum(own, true), 0) - margin
        self._brightest = np.maximum(np.maximum(own, true), 0) + margin

    def invented(self, picture: np.ndarray) -> float:
        """In an area of 300 x 600 pixels."""
        contrast = _spot_contrast(picture)
        false = self._plain & ((contrast < self._darkest) | (contrast > self._brightest)) & _is_blob(picture)
        spots = cv2.connectedComponents(false.view(np.uint8))[0] - 1 if false.any() else 0
        return spots * math.prod(PROBE_SHAPE) / picture.size


def _is_blob(picture: np.ndarray) -> np.ndarray:
    """Stands out both in depth and sideways. Where speckle left a gap in a streak, filling it is no spot."""
    smooth = cv2.GaussianBlur(picture, (0, 0), SPOT_SIGMA_PX)
    sideways, in_depth = (smooth - cv2.blur(smooth, box) for box in ((SURROUND_PX, 1), (1, SURROUND_PX)))
    least = SPOT_GREY_LEVELS / 2 / 255
    return (np.minimum(sideways, in_depth) > least) | (np.maximum(sideways, in_depth) < -least)


def _spot_contrast(picture: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), SPOT_SIGMA_PX) - cv2.blur(picture, (SURROUND_PX, SURROUND_PX))
