"""One engine, made to take any array and give any grain."""

import cv2
import numpy as np

from edge.engines import Engine
from edge.grain import MODEL_GRAIN, mix_grain
from firmware_bridge.frames import Shape, full_scale

FLOAT = np.dtype(np.float32)
CV_TYPES = {np.dtype(np.uint8): cv2.CV_8U, np.dtype(np.uint16): cv2.CV_16U, FLOAT: cv2.CV_32F}


class Worker:
    """For one thread at a time, and frames that have been checked."""

    def __init__(self, engine: Engine, grain: float) -> None:
        self.engine, self._grain = engine, grain
        self._prepared: tuple[Shape, np.dtype, np.dtype] | None = None

    def prepare(self, shape: Shape, given: np.dtype, wanted: np.dtype) -> None:
        if (shape, given, wanted) == self._prepared:
            return
        self._prepared = None
        # A result that is mixed or converted afterwards stays float until then, and is rounded once.
        direct = self._grain == MODEL_GRAIN and given == wanted
        engine_type = _native(given) if direct else FLOAT
        self.engine.prepare(shape, engine_type)
        self._input, self._output = np.empty((2, *shape), engine_type)
        self._prepared = shape, given, wanted

    def denoise(self, frame: np.ndarray, out: np.ndarray) -> None:
        """`out` may have another pixel type, and may share memory with `frame`."""
        if self._grain == 1:
            return convert(frame, out)
        self.prepare(frame.shape, frame.dtype, out.dtype)
        given = frame if _fits(frame, self._input) else self._input
        clean = out if _fits(out, self._output) and not np.may_share_memory(given, out) else self._output
        convert(frame, given)
        self.engine.run(given, clean)
        if self._grain != MODEL_GRAIN:
            mix_grain(given, clean, self._grain, out=clean)
        convert(clean, out)


def convert(source: np.ndarray, target: np.ndarray) -> None:
    """The same picture in the target's pixel type and memory order. OpenCV is up to five times faster."""
    if source is target:
        return
    scale = full_scale(target.dtype) / full_scale(source.dtype)
    if scale != 1:
        source = source.astype(_native(source.dtype), copy=False)
        kind = _native(target.dtype)
        direct = target if target.dtype == kind and _row_major(target) else None
        convert(cv2.addWeighted(source, scale, source, 0, 0, direct, CV_TYPES[kind]), target)
    elif source.dtype != target.dtype or source.dtype not in CV_TYPES or np.may_share_memory(source, target):
        np.copyto(target, source)
    elif _row_major(source.T) and _row_major(target):
        cv2.transpose(source.T, target)
    elif _row_major(source) and _row_major(target.T):
        cv2.transpose(source, target.T)
    else:
        np.copyto(target, source)


def _native(dtype: np.dtype) -> np.dtype:
    """The type in which engines take such pixels."""
    return FLOAT if dtype.kind == "f" else dtype.newbyteorder("=")


def _fits(frame: np.ndarray, spare: np.ndarray) -> bool:
    return frame.dtype == spare.dtype and _row_major(frame)


def _row_major(frame: np.ndarray) -> bool:
    flags = frame.flags
    return flags.c_contiguous and flags.aligned
