"""How far an aligned neighbour shows the same tissue: whether it differs by more than speckle explains."""

import cv2
import numpy as np

from edge.compounding.look import Look, block_means, halved

REGION = (9, 5)  # cells, across and down
# The coarse difference over what speckle explains: where a weight starts to fall, and where it reaches 0.
SPOT_LIMITS = (3.0, 8.0)
REGION_LIMITS = (1.0, 2.5)
FRAME_LIMITS = (4.0, 8.0)
WHITE_SPECKLE, WIDE_SPECKLE = 0.08, 0.4


def likeness(centre: Look, aligned: np.ndarray) -> np.ndarray:
    """From 0 to 1, for each cell."""
    difference = block_means(aligned)
    difference -= centre.blocks
    stripes = cv2.reduce(difference, 0, cv2.REDUCE_AVG)
    difference -= stripes - cv2.mean(stripes)[0]
    smooth = cv2.GaussianBlur(difference, (5, 5), 0)
    difference -= smooth
    coarse = halved(smooth * smooth)
    fine = halved(difference * difference)
    least = (centre.white * 1e-4) ** 2
    pixel_power = cv2.norm(aligned[::8], centre.pixels[::8], cv2.NORM_L2SQR) * 8 / aligned.size + least
    fine_power = cv2.mean(fine)[0]
    share = WHITE_SPECKLE + WIDE_SPECKLE * fine_power / pixel_power
    speckle = cv2.blur(fine, (15, 9)) * share + least
    excess = coarse / speckle
    weight = _falling(cv2.GaussianBlur(excess, (3, 3), 0), SPOT_LIMITS)
    weight *= _falling(cv2.blur(excess, REGION), REGION_LIMITS)
    weight *= _falling(np.float32(cv2.mean(excess)[0]), FRAME_LIMITS)
    return weight


def _falling(excess: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    start, end = limits
    return np.minimum(np.maximum((end - excess) / (end - start), 0), 1)
