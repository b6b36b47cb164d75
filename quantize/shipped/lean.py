"""The skin set's truth averages the looks to the right of its input only. How far our targets follow it."""

import cv2
import numpy as np

LEAN = 0.9  # 0 treats both sides alike, which suits true repeats better: see the model card
ANATOMY_PX = 2.0


def kept_lean(lean: np.ndarray) -> np.ndarray:
    """Only its fine grain: the rest would teach the network to move anatomy sideways."""
    return LEAN * (lean - cv2.GaussianBlur(lean, (0, 0), ANATOMY_PX))
