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
    shares = [_for_each_pixel(weight * scale, pixels) for weight in weights]
    rest = WHOLE - shares[0]
    for share in shares[1:]:
        rest -= share
    total = np.zeros(pixels.shape, np.float32)
    for picture, share in zip((pixels, *aligned), (rest, *shares), strict=True):
        cv2.accumulateProduct(picture, share, total)
    if pixels.dtype == np.uint8:
        return cv2.convertScaleAbs(total, alpha=1 / WHOLE)
    total *= 1 / WHOLE
    return total if pixels.dtype == total.dtype else np.rint(total, out=total).astype(pixels.dtype)


def _for_each_pixel(cells: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Rows share their weights in pairs, which takes a third less time and cannot be seen."""
    depth, alines = pixels.shape
    return cv2.resize(cells, (alines, depth // 2)).astype(pixels.dtype).repeat(2, axis=0)
