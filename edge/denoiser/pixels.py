"""Between any array and those that engines take."""

import cv2
import numpy as np

from firmware_bridge.frames import full_scale

FLOAT = np.dtype(np.float32)
CV_TYPES = {np.dtype(np.uint8): cv2.CV_8U, np.dtype(np.uint16): cv2.CV_16U, FLOAT: cv2.CV_32F}


def convert(source: np.ndarray, target: np.ndarray) -> None:
    """The same picture in the target's pixel type and memory order. OpenCV is up to five times faster."""
    if source is target:
        return
    scale = full_scale(target.dtype) / full_scale(source.dtype)
    if scale != 1:
        source = source.astype(engine_type(source.dtype), copy=False)
        kind = engine_type(target.dtype)
        direct = target if target.dtype == kind and row_major(target) else None
        convert(cv2.addWeighted(source, scale, source, 0, 0, direct, CV_TYPES[kind]), target)
    elif source.dtype != target.dtype or source.dtype not in CV_TYPES or np.may_share_memory(source, target):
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
