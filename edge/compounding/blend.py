"""One frame averaged with its neighbours."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge.compounding.likeness import likeness
from edge.compounding.look import Look
from edge.compounding.motion import laid_over

WHOLE = 255  # a pixel's weights add up to this, in the frames' own type, which OpenCV multiplies fastest


def blend(centre: Look, neighbours: Sequence[tuple[Look, float]]) -> np.ndarray:
    """Like `centre.pixels`. Each neighbour comes with the most that it may weigh; the centre weighs 1."""
    pixels = centre.pixels
    aligned = [laid_over(look.pixels, pixels, look.pose - centre.pose) for look, _ in neighbours]
    weights = [likeness(centre, one) * most for one, (_, most) in zip(aligned, neighbours, strict=True)]
    scale = WHOLE / sum(weights, np.float32(1))
    total = np.zeros(pixels.shape, np.float32)
    rest = np.full(pixels.shape, WHOLE, np.uint8)
    for neighbour, weight in zip(aligned, weights, strict=True):
        share = cv2.resize((weight * scale).astype(np.uint8), pixels.shape[::-1])
        rest -= share
        cv2.accumulateProduct(neighbour, share.astype(pixels.dtype, copy=False), total)
    cv2.accumulateProduct(pixels, rest.astype(pixels.dtype, copy=False), total)
    if pixels.dtype == np.uint8:
        return cv2.convertScaleAbs(total, alpha=1 / WHOLE)
    return cv2.addWeighted(
        total, 1 / WHOLE, total, 0, 0, dtype=cv2.CV_16U if pixels.dtype == np.uint16 else -1
    )
