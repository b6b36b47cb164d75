"""What the two GPU engines share: a frame's way to the device and back, and the check at start-up."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from edge.engines import EngineFault
from edge.engines.cuda import Gpu, Stream, aligned, open_gpu
from edge.engines.manifest import EngineFile, UnfitEngine, read_engine, size_name
from firmware_bridge.console import note
from firmware_bridge.errors import UserError
from firmware_bridge.frames import Shape, from_unit, store_unit, to_unit

PIXEL_TYPES = tuple(map(np.dtype, ("uint8", "uint16", "float32")))
KEPT_PIPELINES = 4  # so that clients with different frames do not make the engine prepare for each


class Ports(NamedTuple):
    """Device addresses. `health` is floats that are all finite unless the network overflowed."""

    frame: int
    clean: int
    health: int


class Work(NamedTuple):
    """What an engine does to one kind of frame."""

    enqueue: Callable[[Ports, Stream], None]
    dtype: np.dtype  # of the pixels on the device
    clean_shape: Shape  # at least the frame's
    health_count: int


class Pipeline:
    """Pinned buffers, and one CUDA graph that leads from the first to the second."""

    def __init__(self, gpu: Gpu, shape: Shape, work: Work, mapped: bool, owner: ExitStack) -> None:
        clean_bytes = work.clean_shape[0] * work.clean_shape[1] * work.dtype.itemsize
        health_at = aligned(clean_bytes)
        up = gpu.pinned(shape[0] * shape[1] * work.dtype.itemsize)
        down = gpu.pinned(health_at + 4 * work.health_count)
        self.frame = up.view(work.dtype).reshape(shape)
        self.clean = down[:clean_bytes].view(work.dtype).reshape(work.clean_shape)[: shape[0], : shape[1]]
        self.health = down[health_at:].view(np.float32)
        if mapped:
            frame, clean = (int(host.base.get_device_pointer()) for host in (up, down))  # type: ignore[union-attr]
        else:
            frame, clean = gpu.allocate({"up": up.nbytes, "down": down.nbytes}, owner).values()

        def enqueue(stream: Stream) -> None:
            if not mapped:
                gpu.driver.memcpy_htod_async(frame, up, stream)
            work.enqueue(Ports(frame, clean, clean + health_at), stream)
            if not mapped:
                gpu.driver.memcpy_dtoh_async(down, clean, stream)

        self.graph = gpu.capture(enqueue, owner)
        self.close = owner.close


class _Pipelines(LRUCache[tuple[Shape, np.dtype], Pipeline]):
    """Frees the GPU memory of each pipeline that it lets go."""

    def popitem(self) -> tuple[tuple[Shape, np.dtype], Pipeline]:
        kind, pipeline = super().popitem()
        pipeline.close()
        return kind, pipeline


class GpuEngine(ABC):
    name: str
    frame_shapes: list[Shape] | None = None  # None: any size

    def __init__(self, source: Path | EngineFile) -> None:
        self._file = file = read_engine(source) if isinstance(source, Path) else source
        self._gpu = gpu = open_gpu()
        if gpu.sm != file.manifest.sm:
            raise file.stale(f"was built for SM {file.manifest.sm / 10}, but this GPU is {gpu.name}")
        self.model = file.model
        self.device = gpu.name
        self._banding: UserError | None = None
        self._mapped = gpu.integrated if file.manifest.mapped is None else file.manifest.mapped
        self._owner = ExitStack()
        self._pipelines = _Pipelines(KEPT_PIPELINES)
        try:
            with gpu.current():
                self._load()
            self._check()
        except BaseException:
            self.close()
            raise

    @abstractmethod
    def _load(self) -> None:
        """Put the file's code and weights on the GPU, for `self._owner` to free."""

    @abstractmethod
    def _work(self, shape: Shape, dtype: np.dtype, owner: ExitStack) -> Work: ...

    def prepare(self, shape: Shape, dtype: np.dtype) -> None:
        kind = (shape, dtype)
        if self._banding and dtype != np.uint8:
            raise UnfitEngine(str(self._banding))
        if self.frame_shapes is not None and shape not in self.frame_shapes:
            raise UserError(
                f"{self._file.path} was built for {' and '.join(map(size_name, self.frame_shapes))} frames, "
                f"not {size_name(shape)}. Build it for these too: {self._file.command([shape])}"
            )
        if kind not in self._pipelines:
            with self._gpu.current(), ExitStack() as undo:
                owner = undo.enter_context(ExitStack())
                work = self._work(shape, dtype, owner)
                self._pipelines[kind] = Pipeline(self._gpu, shape, work, self._mapped, owner)
                undo.pop_all()
        self._pipeline = self._pipelines[kind]

    def run(self, frame: np.ndarray, out: np.ndarray) -> None:
        pipeline = self._pipeline
        as_is = frame.dtype == pipeline.frame.dtype
        if as_is:
            np.copyto(pipeline.frame, frame)
        else:
            to_unit(frame, pipeline.frame)
        with self._gpu.current():
            pipeline.graph.launch()
            pipeline.graph.wait()
        if not np.isfinite(pipeline.health).all():
            raise EngineFault(
                f"{self._file.path} gave pixels that are not finite: the model overflows half precision, "
                f"or the GPU is failing. Run the model itself, with --engine {self._file.manifest.source}."
            )
        if as_is:
            np.copyto(out, pipeline.clean)
        else:
            store_unit(pipeline.clean, out)

    def twin(self) -> None:
        """Frames gain nothing side by side: one fills the GPU."""
        return None

    def close(self) -> None:
        with self._gpu.current():
            while self._pipelines:
                self._pipelines.popitem()
            self._owner.close()
            vars(self).pop("_pipeline", None)

    def _check(self) -> None:
        shapes = self._file.manifest.shapes
        for shape in shapes:
            self._reproduce_reference(shape)
        levels = max(map(self._banding_levels, shapes)) if self.model.steps else 0
        if levels > 1:  # bytes are still right, so an earlier release's plan goes on serving those
            self._banding = self._file.stale(
                f"bands 16-bit frames on {self.device}: a smooth one came back up to {levels} levels off, "
                "so it takes only uint8. If a new plan does so too, use a .fused engine"
            )
            note(str(self._banding))

    def _denoise(self, frame: np.ndarray) -> np.ndarray:
        clean = np.empty_like(frame)
        self.prepare(frame.shape, frame.dtype)
        self.run(frame, clean)
        return clean

    def _reproduce_reference(self, shape: Shape) -> None:
        file = self._file
        name = size_name(shape)
        frame = to_unit(np.frombuffer(file.parts[f"{name}.frame"], np.uint8).reshape(shape))
        expected = np.frombuffer(file.parts[f"{name}.clean"], np.float32).reshape(shape)
        for dtype in PIXEL_TYPES:
            error = grey_level_error(to_unit(self._denoise(from_unit(frame, dtype))), expected)
            if not error <= file.manifest.tolerance:
                cure = f"Run the model itself, with --engine {file.manifest.source}."
                if file.manifest.precision == "int8":
                    cure = f"Build it without INT8: {file.command(precision='fp16')}"
                raise UnfitEngine(
                    f"{file.path} gives wrong pictures on {self.device}: its {dtype} reference frame is "
                    f"{error:.2f} grey levels RMS off, and {file.manifest.tolerance:.2f} are allowed. {cure}"
                )

    def _banding_levels(self, shape: Shape) -> int:
        """A LUSwin leaves a frame with no speckle as it is, so any change shows FP16 on the pixels' path."""
        frame = smooth_frame(shape)
        return int(np.abs(self._denoise(frame).astype(np.int32) - frame).max())


def smooth_frame(shape: Shape) -> np.ndarray:
    """A gentle uint16 slope, just above mid-grey, where FP16 has only every 32nd level."""
    return (33000 + np.indices(shape).sum(0)).astype(np.uint16)


def grey_level_error(unit: np.ndarray, expected: np.ndarray) -> float:
    return 255 * float(np.sqrt(np.mean(np.square(unit - expected))))
