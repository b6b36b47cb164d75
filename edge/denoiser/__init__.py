"""The public API: frames in, clean frames out."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import length_hint
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import DTypeLike

from edge.compounding.windows import Past, Window, centred_windows, checked_count
from edge.denoiser.crew import Crew, Task
from edge.denoiser.memory import refused_without_memory
from edge.denoiser.scanner import Scanner, Volumes
from edge.denoiser.tiles import TiledEngine
from edge.engines.opening import open_engine
from edge.grain import checked_grain
from edge.models import locate
from firmware_bridge.errors import UserError
from firmware_bridge.frames import Shape, check_frame, check_shape, full_scale
from firmware_bridge.profile import Profile, load_profile
from firmware_bridge.scale import Clipping


class Denoiser:
    """Call it with a frame (depth, A-line) or a stack; the result has the same shape, type and scale.

    `engine` is an .onnx model, a .plan or .fused engine, "shipped" (the default) or "shipped-fast". For a
    model, `threads` limits the cores used, and `float_reference` runs it as it was before quantization.
    `grain` is the share of speckle to keep, from 0 to 1. `compound` is how many neighbouring frames of a
    stack or a stream are averaged first. `profile` says what a scanner's own values and axes mean.
    """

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
        self._grain = checked_grain(grain)
        self._compound = checked_count(compound)
        declared = profile if isinstance(profile, Profile) else load_profile(profile)
        self.path = locate(engine)
        self.threads = threads or cv2.getNumberOfCPUs()
        opened = open_engine(self.path, runtime, self.threads, float_reference)
        self.model = opened.model
        self.frame_shapes = opened.frame_shapes
        self.engine_name = opened.name
        self.device = opened.device
        on_cpu = self.path.suffix.lower() == ".onnx"  # GPU engines take far less memory, and keep no tiles
        self._crew = Crew(TiledEngine(opened) if on_cpu else opened, self._grain, self.threads)
        try:
            self._scanner = Scanner(declared, self.model.window_db) if declared else None
        except UserError:
            self.close()
            raise

    @property
    def grain(self) -> float:
        return self._grain

    @property
    def compound(self) -> int:
        return self._compound

    def prepare(self, shape: Shape, dtype: DTypeLike) -> None:
        """Do now the work that the first frame of this size and type would wait for."""
        check_shape(shape)
        kind = np.dtype(dtype)
        if self._scanner:
            shape = self._scanner.arranged(np.empty(shape, bool)).shape
            kind = self._scanner.profile.frame_dtype(kind)
        full_scale(kind)
        self._crew.prepare((shape[0], shape[1]), kind)

    def __call__(self, frames: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        pixels = np.asarray(frames)
        with refused_without_memory(pixels.shape):
            if not self._scanner:
                full_scale(pixels.dtype)
                return self._denoise(pixels, _checked_out(pixels, out))
            clipping = Clipping()
            read = self._scanner.read(pixels, clipping)
            clipping.check()
            out = _checked_out(pixels, out)
            for volume in self._scanner.volumes_of(read):
                self._denoise(volume, volume)
            return self._scanner.write(read, out)

    def stream(self, frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Denoise many frames in order, for throughput and in bounded memory. It reads a few ahead."""
        return self.stream_volumes([frames], length_hint(frames))

    def stream_volumes(self, volumes: Volumes, at_least: int = 0) -> Iterator[np.ndarray]:
        """`stream` over one volume after another, whose frames are never compounded with each other's.

        `at_least` is a number of frames known to come. With many, it pays to prepare a core for each.
        """
        self._crew.check_usable()
        stream = partial(self._stream, at_least=at_least)
        return self._scanner.stream(stream, volumes) if self._scanner else stream(volumes)

    def live(self) -> "Live":
        """For one stream of frames that cannot wait for later ones."""
        return Live(self._crew, self._compound, self._scanner)

    def close(self) -> None:
        self._crew.close()

    def __enter__(self) -> "Denoiser":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _denoise(self, frames: np.ndarray, out: np.ndarray) -> np.ndarray:
        if frames.ndim != 3:
            check_frame(frames)
            return self._crew.denoise(Window(frames), out)
        self._crew.check_usable()
        for index, frame in enumerate(frames):
            check_frame(frame, f"Frame {index} of the stack")
        in_place = frames.__array_interface__ == out.__array_interface__
        if not in_place and np.may_share_memory(frames, out):  # a result would land on a frame still to come
            frames = frames.copy()
        tasks = zip(centred_windows(frames, self._compound), out, strict=True)
        for _ in self._crew.denoise_all(tasks, len(frames)):
            pass
        return out

    def _stream(self, volumes: Volumes, at_least: int) -> Iterator[np.ndarray]:
        """Frames are read ahead, but a failure to read one is raised only after all results before it."""
        failures: list[Exception] = []

        def copies(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
            try:
                for frame in map(np.array, frames):  # the caller may reuse its buffer
                    check_frame(frame)
                    yield frame
            except Exception as error:
                failures.append(error)

        def tasks() -> Iterator[Task]:
            for frames in volumes:
                for window in centred_windows(copies(frames), self._compound):
                    yield window, np.empty(window.frame.shape, window.frame.dtype)
                if failures:
                    return

        yield from self._crew.denoise_all(tasks(), at_least)
        if failures:
            raise failures[0]


class Live:
    """Denoises each frame at once, compounded with those that it was given just before."""

    def __init__(self, crew: Crew, compound: int, scanner: Scanner | None) -> None:
        self._crew = crew
        self._past = Past(compound)
        self._scanner = scanner
        self._window_fits = False

    def __call__(self, frame: np.ndarray, out: np.ndarray | None = None, volume: object = None) -> np.ndarray:
        """The past is forgotten when the frames' size or type changes, or `volume`, which is any label."""
        pixels = np.asarray(frame)
        with refused_without_memory(pixels.shape):
            if not self._scanner:
                check_frame(pixels)
                out = _checked_out(pixels, out)
                return self._crew.denoise(self._past.window(pixels, volume), out)
            check_shape(pixels.shape)
            clipping = Clipping()
            read = self._scanner.read(pixels, clipping)
            out = _checked_out(pixels, out)
            if not self._window_fits:  # once it has, a black frame is a lifted probe
                clipping.check()
                self._window_fits = True
            self._crew.denoise(self._past.window(read, volume), read)
            return self._scanner.write(read, out)

    def prepare_side_by_side(self, shape: Shape, dtype: np.dtype) -> None:
        """Compiles this size for each core, for this and every other stream."""
        self._crew.prepare_twins(shape, dtype)

    def at_once(self, shape: Shape) -> int:
        """How many frames of this size are best started before the first is finished."""
        twins = self._crew.twins_for(shape)
        return twins.count if twins else 1

    def start(self, frame: np.ndarray, out: np.ndarray, volume: object) -> Callable[[], np.ndarray]:
        """Begins a frame on a core of its own, and returns what waits for it. No profile is applied."""
        self._crew.check_usable()
        twins = self._crew.twins_for(frame.shape)
        assert twins, "at_once was 1"
        with refused_without_memory(frame.shape):
            check_frame(frame)
            return twins.start(self._past.window(frame, volume), out).result

    def forget(self) -> None:
        self._past.forget()


def _checked_out(pixels: np.ndarray, out: np.ndarray | None) -> np.ndarray:
    dtype = pixels.real.dtype  # a complex field comes back as amplitude
    if out is None:
        return np.empty(pixels.shape, dtype)
    if not (isinstance(out, np.ndarray) and out.shape == pixels.shape and out.dtype == dtype):
        raise UserError(f"`out` must be a {dtype} array of shape {pixels.shape}, like the frames.")
    if not out.flags.writeable:
        raise UserError("`out` is read-only. Give an array that can be written, or leave `out` out.")
    return out
