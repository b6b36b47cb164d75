"""How far an aligned neighbour shows the same tissue: whether it differs by more than speckle explains.

Speckle makes two frames differ most at the finest scale, and tissue at a coarser one. So the fine part of
their difference tells how much of the coarse part to expect, on any scanner, and the rest is tissue.
"""

import cv2
import numpy as np

from edge.compounding.look import Look
from edge.compounding.means import block_means, column_means, halved

# A weight falls to 0 as the coarse power grows from the first multiple of speckle's to the second. Over a
# spot, chance alone often doubles it; over a region or the frame it does not.
SPOT_LIMITS = (2, 6)
WIDE_LIMITS = (1, 2)
MOST_EXCESS = 6  # that one cell brings to a wide mean, or one glint would shut out its whole region
REGION = (25, 7)  # cells, across and down
SPECKLE_REGION = (15, 9)
# Speckle's coarse power over its fine power grows with its grains. A line fitted to simulated scanners.
COARSE_SHARE, COARSE_SHARE_SLOPE = 0.055, 0.6
ROW_STEP = 8  # a sample is enough for the power of single pixels


def likeness(centre: Look, aligned: np.ndarray) -> np.ndarray:
    """From 0 to 1, for each cell."""
    excess = _excess(centre, aligned)
    weights = _falling(cv2.GaussianBlur(excess, (3, 3), 0), SPOT_LIMITS)
    excess = np.minimum(excess, MOST_EXCESS)
    weights *= _falling(cv2.blur(excess, REGION), WIDE_LIMITS)
    weights *= _falling(np.float32(cv2.mean(excess)[0]), WIDE_LIMITS)
    return weights


def _excess(centre: Look, aligned: np.ndarray) -> np.ndarray:
    """The coarse power of the difference in each cell, where speckle alone gives about 1."""
    difference = block_means(aligned)
    difference -= centre.blocks
    stripes = column_means(difference)  # A-lines of uneven brightness are noise too
    difference -= stripes - stripes.sum() / len(stripes)
    smooth = cv2.GaussianBlur(difference, (5, 5), 0)
    difference -= smooth
    coarse = halved(smooth * smooth)
    fine = halved(difference * difference)

    least = (centre.white * 1e-4) ** 2
    sample = aligned[::ROW_STEP]
    pixel_power = cv2.norm(sample, centre.pixels[::ROW_STEP], cv2.NORM_L2SQR) / sample.size
    grain_size = min(cv2.mean(fine)[0] / (pixel_power + least), 1)
    speckle = cv2.blur(fine, SPECKLE_REGION) * (COARSE_SHARE + COARSE_SHARE_SLOPE * grain_size)
    return coarse / (speckle + least)


def _falling(excess: np.ndarray | np.float32, limits: tuple[float, float]) -> np.ndarray:
    start, end = limits
    return np.minimum(np.maximum((end - excess) / (end - start), 0), 1)
