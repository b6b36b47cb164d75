"""The one timer."""

from collections.abc import Callable
from time import perf_counter
from typing import Protocol

import numpy as np

from firmware_bridge.client.tally import Timing
from firmware_bridge.frames import PROBE_SHAPE, Shape, from_unit

__all__ = ["Timing", "noise_frame", "time_calls", "time_denoiser", "usual_shape"]


class Denoises(Protocol):
    """What the timer needs of a `Denoiser`, whose engines use the timer too."""

    def prepare(self, shape: Shape, dtype: np.dtype) -> None: ...

    def __call__(self, frames: np.ndarray, out: np.ndarray | None = None) -> np.ndarray: ...


def time_calls(call: Callable[[], object], seconds: float = 1.0, at_least: int = 3) -> Timing:
    """Times `call`, which must wait for its device, for about `seconds` after a tenth of that as warm-up."""
    _repeat(call, seconds / 10, 1)
    return Timing.of(_repeat(call, seconds, at_least))


def time_denoiser(denoiser: Denoises, frame: np.ndarray, seconds: float) -> Timing:
    """From a frame in host memory to a clean one there, one at a time."""
    clean = np.empty_like(frame)
    denoiser.prepare(frame.shape, frame.dtype)
    return time_calls(lambda: denoiser(frame, out=clean), seconds)


def usual_shape(*frame_shapes: list[Shape] | None) -> Shape:
    """The probe's frame size, or else one that all these engines were built for, as far as there is one."""
    built = [[(depth, alines) for depth, alines in shapes] for shapes in frame_shapes if shapes]
    candidates = [PROBE_SHAPE, *(shape for shapes in built for shape in shapes)]
    return max(candidates, key=lambda shape: sum(shape in shapes for shapes in built))


def noise_frame(shape: Shape, dtype: str = "uint8") -> np.ndarray:
    return from_unit(np.random.default_rng(0).random(shape, np.float32), dtype)


def _repeat(call: Callable[[], object], seconds: float, at_least: int) -> list[float]:
    times_ms: list[float] = []
    end = perf_counter() + seconds
    while (start := perf_counter()) < end or len(times_ms) < at_least:
        call()
        times_ms.append((perf_counter() - start) * 1000)
    return times_ms
