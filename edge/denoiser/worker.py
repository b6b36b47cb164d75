"""One engine, made to take any array and give any grain."""

import numpy as np

from edge.denoiser.pixels import FLOAT, convert, engine_type, row_major
from edge.engines import Engine
from edge.grain import MODEL_GRAIN, mix_grain
from firmware_bridge.frames import Shape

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
        kind = engine_type(given) if direct else FLOAT
        self.engine.prepare(shape, kind)
        self._input, self._output = np.empty((2, *shape), kind)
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


def _fits(frame: np.ndarray, spare: np.ndarray) -> bool:
    return frame.dtype == spare.dtype and row_major(frame)


