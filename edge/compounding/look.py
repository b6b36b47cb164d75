"""A frame, kept in the forms in which it is compared with its neighbours."""

import cv2
import numpy as np

from edge.compounding.means import block_means
from edge.compounding.motion import CELL, Pose, Sketch
from firmware_bridge.frames import full_scale

LEAST_SIDE = 4 * CELL


class Look:
    """It holds its own copy, padded to whole cells. Its pose is counted from the first frame of its run."""

    def __init__(self, frame: np.ndarray, previous: "Look | None") -> None:
        kind = np.float32 if frame.dtype.kind == "f" else frame.dtype.newbyteorder("=")
        below, beside = (max(-side % CELL, LEAST_SIDE - side) for side in frame.shape)
        native = np.require(frame, kind, ["C", "A"])
        self.pixels = cv2.copyMakeBorder(native, 0, below, 0, beside, cv2.BORDER_REFLECT)
        self.white = full_scale(kind)
        self.blocks = block_means(self.pixels)
        self.sketch = Sketch(self.blocks)
        self.pose: Pose = previous.pose + self.sketch.moved_from(previous.sketch) if previous else np.zeros(3)
