"""ONNX models on the CPU, compiled for each of the last few frame sizes."""

import copy
import math
import platform
import re
from pathlib import Path

import numpy as np
from cachetools import LRUCache
from onnx import ModelProto

from edge.engines import EngineFault
from edge.engines.runtimes import FASTEST, RUNTIMES, Infer, import_openvino
from edge.graph.edit import load_model, without_quantization
from edge.graph.for_onnxruntime import for_onnxruntime
from edge.graph.for_openvino import OpenVinoGraph, with_narrow_weights, with_unsigned_inputs
from edge.graph.shape import fix_shape
from edge.ort import import_onnxruntime
from firmware_bridge.errors import UserError
from firmware_bridge.frames import Shape, full_scale

MOST_SIZES, MOST_PIXELS = 5, 2**21  # of those kept compiled, since each holds its working memory
PIXELS_A_THREAD = 2**14  # with fewer, waking a thread costs more than it saves
Compiled = tuple[np.ndarray, Infer]  # the frame to fill, and what denoises it


class CpuEngine:
    frame_shapes: list[Shape] | None = None

    def __init__(self, path: Path, runtime: str | None, threads: int, float_reference: bool) -> None:
        runtime = runtime or FASTEST
        if runtime not in RUNTIMES:
            raise UserError(f"There is no runtime called {runtime!r}. Choose from {', '.join(RUNTIMES)}.")
        if runtime == "openvino":
            import_openvino()
        else:
            import_onnxruntime()
        self._graph, self.model = load_model(path)
        self._int8 = self.model.precision == "int8" and not float_reference
        if self.model.variant and float_reference:
            self._graph = without_quantization(self._graph)
        elif self.model.variant and runtime == "openvino":
            self._graph = with_unsigned_inputs(with_narrow_weights(self._graph))
        self._path, self._runtime, self._threads = path, runtime, threads
        self._compiled = _empty_cache()
        self.name, self.device = runtime + " INT8" * self._int8, processor_name()

    def prepare(self, shape: Shape, dtype: np.dtype) -> None:
        if shape not in self._compiled:
            vars(self).pop("_infer", None)
            while self._compiled.currsize + _room_for(shape) > MOST_PIXELS:  # first, to keep the peak low
                self._compiled.popitem()
            self._compiled[shape] = self._compile(shape)
        self._frame, self._infer = self._compiled[shape]
        self._white = np.float32(full_scale(dtype))

    def run(self, frame: np.ndarray, out: np.ndarray) -> None:
        # Not by OpenCV, whose threads go on spinning on the cores that the model needs.
        np.multiply(frame, 1 / self._white, out=self._frame, dtype=np.float32)
        clean = self._infer()[0]
        if not math.isfinite(np.vdot(clean, clean)):
            raise EngineFault(
                f"{self._path} gave NaN or an infinity. Check its weights, or use another model."
            )
        if not self.model.variant:  # ours end with this
            np.clip(clean, 0, 1, out=clean)
        if self._white > 1:
            np.rint(np.multiply(clean, self._white, out=clean), out=clean)
        np.copyto(out, clean, casting="unsafe")

    def twin(self) -> "CpuEngine":
        twin = copy.copy(self)
        twin._threads = 1
        twin._compiled = _empty_cache()
        return twin

    def close(self) -> None:
        self._compiled.clear()
        vars(self).pop("_infer", None)

    def _compile(self, shape: Shape) -> Compiled:
        frames = np.zeros((1, *shape), np.float32)
        threads = min(self._threads, math.ceil(frames.size / PIXELS_A_THREAD))
        try:
            infer = RUNTIMES[self._runtime](self._graph_for(shape), frames, threads)
            if not self.model.variant and infer().shape != frames.shape:  # ours take any size
                raise ValueError("its result has another shape")
        except Exception as error:  # the runtimes' errors have no narrower base
            raise UserError(
                f"{self._runtime} cannot run {self._path} on a {shape[0]}x{shape[1]} frame: "
                f"{str(error).strip()} A model must take frames of any size and return the same size."
            ) from error
        return frames[0], infer

    def _graph_for(self, shape: Shape) -> ModelProto:
        if self._runtime == "openvino" and self.model.steps:
            return OpenVinoGraph(self._graph, self.model.steps, shape).build()
        if self._runtime == "onnxruntime" and not self.model.variant:
            return self._graph
        graph = fix_shape(self._graph, shape)
        return for_onnxruntime(graph, self.model) if self._int8 and self._runtime == "onnxruntime" else graph


def _room_for(shape: tuple[int, ...]) -> int:
    """In pixels. The smallest size counts for a share of the cache, and the largest fits it alone."""
    return min(max(math.prod(shape), MOST_PIXELS // MOST_SIZES), MOST_PIXELS)


def _empty_cache() -> LRUCache[Shape, Compiled]:
    return LRUCache(MOST_PIXELS, lambda compiled: _room_for(compiled[0].shape))


def processor_name() -> str:
    listing = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return f"CPU ({name[1] if name else platform.machine()})"
