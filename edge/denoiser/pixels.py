"""Between any array and those that engines take."""

import cv2
import numpy as np

from firmware_bridge.frames import store_unit, to_unit

FLOAT = np.dtype(np.float32)
OPENCV_TYPES = (np.dtype(np.uint8), np.dtype(np.uint16), FLOAT)


def convert(source: np.ndarray, target: np.ndarray) -> None:
    """The same picture in the target's type and memory order. Floats that become integers are overwritten.

    OpenCV transposes five times faster. Its arithmetic would leave threads spinning on the engine's cores.
    """
    if source is target:
        return
    if source.dtype.kind == "u" and target.dtype.kind == "f":
        to_unit(source, target)
    elif source.dtype.kind == "f" and target.dtype.kind == "u":
        store_unit(source, target)
    elif (
        source.dtype != target.dtype
        or source.dtype not in OPENCV_TYPES
        or np.may_share_memory(source, target)
    ):
        np.copyto(target, source)
    elif row_major(source.T) and row_major(target):
        cv2.transpose(source.T, target)
    elif row_major(source) and row_major(target.T):
        cv2.transpose(source, target.T)
    else:
        np.copyto(target, source)


def engine_type(dtype: np.dtype) -> np.dtype:
    """The type in which engines take such pixels."""
    return FLOAT if dtype.kind == "f" else dtype.newbyteorder("=")


def row_major(frame: np.ndarray) -> bool:
    flags = frame.flags
    return flags.c_contiguous and flags.aligned
