"""How much speckle two aligned frames share."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edge.measures.artefacts import finest_grain

REACH_PX = 2  # shared speckle must not hide behind a small error of alignment
LEAST_PIXELS = 200
PIXELS_A_GRAIN = 3.0


class Sharing(NamedTuple):
    correlation: float  # NaN where there is too little tissue to tell
    chance: float  # its standard deviation between frames that share nothing

    def exceeds(self, limit: float) -> bool:
        return self.correlation > limit + 2 * self.chance


def shared_speckle(first: np.ndarray, second: np.ndarray, tissue: np.ndarray) -> Sharing:
    """The correlation of their finest grain in tissue, detector noise included."""
    inner = np.zeros(tissue.shape, bool)
    inside = np.s_[REACH_PX:-REACH_PX, REACH_PX:-REACH_PX]
    inner[inside] = tissue[inside]
    pixels = int(np.count_nonzero(inner))
    if pixels < LEAST_PIXELS:
        return Sharing(math.nan, math.nan)
    own = _grain(first, inner) * inner
    other = _grain(second, inner)
    power = math.sqrt(np.vdot(own, own) * np.vdot(other * inner, other))
    if not power:
        return Sharing(math.nan, math.nan)
    # Flattened, a shift is a slice; the border of `own` is zero, so nothing wraps round.
    alines = tissue.shape[1]
    margin = REACH_PX * alines + REACH_PX
    middle = own.ravel()[margin:-margin]
    steps = range(-REACH_PX, REACH_PX + 1)
    starts = [margin + down * alines + across for down in steps for across in steps]
    shifted = [float(middle @ other.ravel()[start : start + len(middle)]) / power for start in starts]
    chance = math.sqrt(PIXELS_A_GRAIN / pixels)
    # The best of so many shifts is about two deviations high by chance alone.
    return Sharing(max(shifted[len(shifted) // 2], max(shifted) - 2 * chance), chance)


def _grain(frame: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """Clipped, so that a few bright points do not pass for speckle."""
    grain = finest_grain(frame)
    most = 2 * cv2.mean(np.abs(grain), tissue.view(np.uint8))[0]
    return np.ascontiguousarray(np.clip(grain, -most, most))
