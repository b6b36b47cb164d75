"""The public API: frames in, clean frames out."""

import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import DTypeLike

from edge.compounding.windows import Past, Window, centred_windows, checked_count
from edge.denoiser.tiles import TiledEngine
from edge.denoiser.worker import Worker
from edge.engines import open_engine
from edge.grain import checked_grain
from edge.models import locate
from firmware_bridge.errors import UserError
from firmware_bridge.frames import Shape, check_frame, check_shape, full_scale
from firmware_bridge.process import HomeProcess
from firmware_bridge.profile import Profile


class Denoiser:
    """Call it with a frame (depth, A-line) or a stack; the result has the same shape, type and scale."""

    def __init__(
        self,
        engine: str | Path | None = None,
        runtime: str | None = None,
        *,
        threads: int | None = None,
        float_reference: bool = False,
        grain: float | None = None,
        compound: int = 1,
        profile: str | Path | Profile | None = None,
    ) -> None:
        self.grain, self.compound = checked_grain(grain), checked_count(compound)
        self.path = locate(engine)
        self._threads = threads or cv2.getNumberOfCPUs()
        self._engine = open_engine(self.path, runtime, self._threads, float_reference)
        if self.path.suffix.lower() == '.onnx':
            self._engine = TiledEngine(self._engine)
        self.model, self.frame_shapes = self._engine.model, self._engine.frame_shapes
        self.engine_name, self.device = self._engine.name, self._engine.device
        self._worker = Worker(self._engine, self.grain)
        self._lock, self._closed = threading.RLock(), False
        self._home = HomeProcess("Denoiser")

    def prepare(self, shape: Shape, dtype: DTypeLike) -> None:
        """Do now the work that the first frame of this size and type would wait for."""
        self._check_usable()
        check_shape(shape)
        full_scale(dtype)
        with self._lock:
            self._worker.prepare((shape[0], shape[1]), np.dtype(dtype), np.dtype(dtype))

    def __call__(self, frames: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        frames = np.asarray(frames)
        out = _checked_out(frames, out)
        if frames.ndim == 3:
            for index, frame in enumerate(frames):
                check_frame(frame, f"Frame {index} of the stack")
            for index, clean in enumerate(self.stream(frames)):
                out[index] = clean
            return out
        check_frame(frames)
        return self._denoise(Window(frames), out)

    def stream(self, frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Denoise many frames in order, for throughput and in bounded memory. It reads a few ahead."""
        return self.stream_volumes([frames])

    def stream_volumes(self, volumes: Iterable[Iterable[np.ndarray]]) -> Iterator[np.ndarray]:
        """`stream` over one volume after another. Frames of two volumes are never compounded."""
        for frames in volumes:
            for window in centred_windows(map(_checked_copy, frames), self.compound):
                yield self._denoise(window, np.empty_like(window.frame))

    def live(self) -> "Live":
        return Live(self)

    def _denoise(self, window: Window, out: np.ndarray) -> np.ndarray:
        self._check_usable()
        with self._lock:
            self._worker.denoise(window.compounded(), out)
        return out

    def _check_usable(self) -> None:
        self._home.check()
        if self._closed:
            raise UserError("This Denoiser is closed. Use it inside its `with` block, or make another.")

    def close(self) -> None:
        if self._home.is_current and not self._closed:
            self._closed = True
            self._engine.close()

    def __enter__(self) -> "Denoiser":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Live:
    def __init__(self, denoiser: Denoiser) -> None:
        self._denoiser, self._past = denoiser, Past(denoiser.compound)

    def __call__(self, frame: np.ndarray, out: np.ndarray | None = None, volume: object = None) -> np.ndarray:
        frame = np.asarray(frame)
        out = _checked_out(frame, out)
        check_frame(frame)
        window = self._past.window(frame, volume) if self._denoiser.compound > 1 else Window(frame)
        return self._denoiser._denoise(window, out)

    def forget(self) -> None:
        self._past.forget()


def _checked_copy(frame: np.ndarray) -> np.ndarray:
    frame = np.array(frame)  # the caller may reuse its buffer
    check_frame(frame)
    return frame


def _checked_out(frames: np.ndarray, out: np.ndarray | None) -> np.ndarray:
    if out is None:
        return np.empty(frames.shape, frames.dtype)
    if (out.shape, out.dtype) != (frames.shape, frames.dtype):
        raise UserError(f"`out` must be {frames.dtype} {frames.shape}, like the frames.")
    return out
