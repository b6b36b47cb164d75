"""One engine, made to take any array and give any grain."""

from time import perf_counter

import numpy as np

from edge.denoiser.pixels import FLOAT, convert, engine_type, row_major
from edge.engines import Engine
from edge.grain import MODEL_GRAIN, mix_grain
from firmware_bridge.frames import Shape


class Worker:
    """For one thread at a time, and frames that have been checked."""

    def __init__(self, engine: Engine, grain: float) -> None:
        self.engine = engine
        self.slowest_prepare_s = 0.0
        self._grain = grain
        self._prepared: tuple[Shape, np.dtype] | None = None

    def prepare(self, shape: Shape, dtype: np.dtype) -> None:
        if (shape, dtype) == self._prepared:
            return
        self._prepared = None
        started = perf_counter()
        # A result that is mixed afterwards stays float until then, and is rounded once.
        kind = engine_type(dtype) if self._grain == MODEL_GRAIN else FLOAT
        self.engine.prepare(shape, kind)
        self._input, self._output = np.empty((2, *shape), kind)
        self._prepared = shape, dtype
        self.slowest_prepare_s = max(self.slowest_prepare_s, perf_counter() - started)

    def denoise(self, frame: np.ndarray, out: np.ndarray) -> None:
        """`out` may share memory with the frame."""
        if self._grain == 1:
            return convert(frame, out)
        self.prepare(frame.shape, out.dtype)
        given = frame if _fits(frame, self._input) else self._input
        clean = out if _fits(out, self._output) and not np.may_share_memory(given, out) else self._output
        convert(frame, given)
        self.engine.run(given, clean)
        if self._grain != MODEL_GRAIN:
            mix_grain(given, clean, self._grain, out=clean)
        convert(clean, out)


def _fits(frame: np.ndarray, spare: np.ndarray) -> bool:
    return frame.dtype == spare.dtype and row_major(frame)
