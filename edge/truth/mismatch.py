"""Whether two aligned frames show the same anatomy.

If they do, their difference is speckle, whose power falls fourfold each time the picture is halved. Anatomy
that is left in the difference does not fall so.
"""

import cv2
import numpy as np

from edge.truth.pyramid import blur

# Coarse power in the difference over that which speckle explains. Grains of several pixels reach 1.25.
MAX_EXCESS, CHANCE_EXCESS = 1.35, 9.0  # the second is over the root of the pixel count
ALIKE = 0.85  # a correlation of coarse gradients above which what differs is too little to matter


def anatomy_differs(fixed: np.ndarray, aligned: np.ndarray) -> bool:
    fine = [_without_stripes(cv2.pyrDown(cv2.pyrDown(frame))) for frame in (fixed, aligned)]
    coarse = [cv2.pyrDown(level) for level in fine]
    limit = MAX_EXCESS + CHANCE_EXCESS / np.sqrt(coarse[0].size)
    for sideways in (0, 1):  # apart, since any two skins share their layers
        speckle = _power(fine[0] - fine[1], sideways) / 4
        left = _power(coarse[0] - coarse[1], sideways)
        if left > limit * speckle and left > (1 - ALIKE) * sum(_power(level, sideways) for level in coarse):
            return True
    return False


def _without_stripes(level: np.ndarray) -> np.ndarray:
    """A-lines of uneven brightness differ from frame to frame, yet are neither speckle nor anatomy."""
    return level - level.mean(axis=0)


def _power(level: np.ndarray, sideways: int) -> float:
    return float(np.mean(cv2.Sobel(blur(level, 0.7), -1, sideways, 1 - sideways) ** 2))
