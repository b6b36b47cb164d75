"""Means of pixels, in which speckle is small."""

import cv2
import numpy as np


def block_means(pixels: np.ndarray) -> np.ndarray:
    """Of 4 x 4 pixels. OpenCV has a fast path for halves alone."""
    return halved(halved(pixels)).astype(np.float32)


def halved(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def column_means(picture: np.ndarray) -> np.ndarray:
    return np.add.reduce(picture) / len(picture)  # `mean` has more overhead than work here
