"""TensorRT plans."""

import functools
import importlib.util
from contextlib import ExitStack
from types import ModuleType
from typing import Any

import numpy as np

from edge import jetson
from edge.cart.record import load_record
from edge.engines import EngineFault
from edge.engines.cuda import Stream
from edge.engines.gpu import GpuEngine, Ports, Work
from edge.engines.manifest import UnfitEngine, size_name
from edge.gpu_setup import TOO_OLD, cure_for_tensorrt, is_too_old
from firmware_bridge.errors import UserError
from firmware_bridge.frames import Shape

LIBRARIES = ("tensorrt", "tensorrt_rtx")
# For each pixel type, an input and an output. The inputs are added, so the one not in use must be blank.
ENDS = {"uint8": ("frame_bytes", "clean_bytes"), "float32": ("frame_floats", "clean_floats")}
HEALTH = "row_means"


class PlanEngine(GpuEngine):
    def _load(self) -> None:
        file = self._file
        manifest = file.manifest
        try:
            trt = import_tensorrt()
        except UserError as error:
            raise UnfitEngine(str(error)) from error
        if manifest.library != library_name(trt):
            raise file.stale(f"was built by {manifest.library}, but this machine has {library_name(trt)}")
        if manifest.gpu not in (None, self._gpu.name):
            raise file.stale(
                f"was built for {manifest.gpu}, but this GPU is {self._gpu.name}{_power_advice()}"
            )
        self.name = f"{manifest.library} {manifest.precision}"
        self.frame_shapes = manifest.shapes
        self._log = log = error_log(trt)
        self._engines: dict[Shape, Any] = {}
        runtimes = [trt.Runtime(log)]
        self._owner.callback(runtimes.clear)  # it must outlive its engines
        self._owner.callback(self._engines.clear)
        for shape in manifest.shapes:
            self._engines[shape] = runtimes[0].deserialize_cuda_engine(file.parts[f"{size_name(shape)}.plan"])
            if self._engines[shape] is None:
                raise file.stale(f"does not load ({log.reasons()})")

    def _work(self, shape: Shape, dtype: np.dtype, owner: ExitStack) -> Work:
        dtype = dtype if dtype.name in ENDS else np.dtype(np.float32)
        contexts = [self._engines[shape].create_execution_context()]  # a captured graph needs its own
        owner.callback(contexts.clear)
        if contexts[0] is None:
            raise UserError(
                f"TensorRT cannot start {self._file.path} ({self._log.reasons()}). Free some memory."
            )
        (other,) = set(ENDS) - {dtype.name}
        unused = self._gpu.allocate(
            dict.fromkeys(ENDS[other], shape[0] * shape[1] * np.dtype(other).itemsize), owner
        )

        def enqueue(ports: Ports, stream: Stream) -> None:
            addresses = unused | dict(zip((*ENDS[dtype.name], HEALTH), ports, strict=True))
            bound = all(contexts[0].set_tensor_address(*entry) for entry in addresses.items())
            if not (bound and contexts[0].execute_async_v3(stream.handle)):
                raise EngineFault(f"TensorRT failed to run {self._file.path}: {self._log.reasons()}")

        return Work(enqueue, dtype, shape, shape[0])


def _power_advice() -> str:
    """A Jetson's power modes switch multiprocessors off, and a plan is tied to their number."""
    if not jetson.power_modes():
        return ""
    record = load_record()
    earlier = (mode.command for mode in jetson.power_modes() if record and mode.name == record.power_mode)
    return (
        f". A change of power mode does that: go back with `{next(earlier, 'sudo nvpmodel -m NUMBER')}` and "
        "reboot. A .fused engine runs in every mode"
    )


def import_tensorrt() -> ModuleType:
    name = next(filter(importlib.util.find_spec, LIBRARIES), LIBRARIES[0])
    try:
        trt = importlib.import_module(name)
    except ImportError as error:
        raise UserError(
            f"A .plan needs TensorRT, which did not load ({error}). A .fused engine needs none. "
            f"Or run: {cure_for_tensorrt(str(error))}"
        ) from error
    if name == "tensorrt" and is_too_old(trt.__version__):
        raise UserError(f"TensorRT {trt.__version__} {TOO_OLD}")
    return trt


def library_name(trt: ModuleType) -> str:
    return f"{trt.__name__} {trt.__version__}"


@functools.cache  # TensorRT keeps the first logger that it is given for the whole process
def error_log(trt: Any) -> Any:
    """TensorRT's calls only return None or False; the reason goes to its logger."""

    class ErrorLog(trt.ILogger):
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.errors.append(message.strip())

        def reasons(self) -> str:
            errors, self.errors = self.errors, []
            return "; ".join(errors[-3:]) or "it gave no reason"

    return ErrorLog()
