"""The contract that every engine keeps."""

from typing import Protocol

import numpy as np

from edge.graph.metadata import ModelInfo
from firmware_bridge.frames import Shape


class EngineFault(OSError):
    """The device or the engine failed. No later frame can be trusted, so the process must end."""


class Engine(Protocol):
    """One thread opens, uses and closes an engine. Its frames are C-ordered uint8, uint16 or float32."""

    model: ModelInfo
    name: str  # the runtime and its precision
    device: str
    frame_shapes: list[Shape] | None  # those it was built for; None for any

    def prepare(self, shape: Shape, dtype: np.dtype) -> None:
        """Get ready for such frames, or raise `UserError` and stay usable."""

    def run(self, frame: np.ndarray, out: np.ndarray) -> None:
        """Denoise a frame of the kind last prepared into `out`, of the same kind."""

    def twin(self) -> "Engine | None":
        """The same model on one core, for another thread; None where frames gain nothing side by side."""

    def close(self) -> None: ...
