"""All use of the CUDA driver: context, memory, kernels and captured graphs.

Everything but `open_gpu` must run inside `with gpu.current()`.
"""

import functools
import importlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from typing import Any

import numpy as np

from edge.engines import EngineFault
from edge.gpu_setup import advice_for_pycuda
from firmware_bridge.errors import UserError

ALIGNMENT = 256  # TensorRT's; the fused kernels need 16
Stream = Any


class NoGpu(UserError):
    """The message says why. A driver that is still starting may cure it."""


class Gpu:
    def __init__(self) -> None:
        self.driver = driver = _import_library("pycuda.driver")
        self._bindings = _import_library("cuda.bindings.driver")  # pycuda has no graphs
        try:
            driver.init()
            device = driver.Device(0)
            self._context = device.retain_primary_context()  # the one that TensorRT uses too
        except driver.Error as error:
            raise NoGpu(
                f"There is no NVIDIA GPU to use ({error}). Check its driver, or run an .onnx model."
            ) from error
        major, minor = device.compute_capability()
        self.sm: int = 10 * major + minor
        self.integrated = bool(device.get_attribute(driver.device_attribute.INTEGRATED))
        self.multiprocessors: int = device.get_attribute(driver.device_attribute.MULTIPROCESSOR_COUNT)
        self.name = f"{device.name()} (SM {major}.{minor}, {self.multiprocessors} multiprocessors)"

    @contextmanager
    def current(self) -> Iterator[None]:
        """The context is never left current: pycuda would abort a process that exits so."""
        try:
            self._context.push()
            try:
                yield
            finally:
                self._context.pop()
        except self.driver.MemoryError as error:
            raise UserError(f"{self.name} is out of memory. Use smaller frames, or free some.") from error
        except self.driver.Error as error:
            raise EngineFault(f"{self.name} failed: {error}") from error

    def allocate(self, contents: Mapping[str, np.ndarray | int], owner: ExitStack) -> dict[str, int]:
        """The device address of each array's copy, or of each count of zeroed bytes."""
        sizes = [aligned(item if isinstance(item, int) else item.nbytes) for item in contents.values()]
        memory = self.driver.mem_alloc(sum(sizes))
        owner.callback(memory.free)
        self.driver.memset_d8(memory, 0, sum(sizes))
        addresses = dict(zip(contents, accumulate(sizes, initial=int(memory)), strict=False))
        for name, item in contents.items():
            if not isinstance(item, int):
                self.driver.memcpy_htod(addresses[name], item)
        return addresses

    def pinned(self, size: int) -> np.ndarray:
        """Zeroed host bytes that the GPU can reach, at `.base.get_device_pointer()`."""
        return self.driver.pagelocked_zeros(size, np.uint8, mem_flags=self.driver.host_alloc_flags.DEVICEMAP)

    def kernel(self, cubin: bytes, entry: str, parameters: str, shared_bytes: int) -> Any:
        """`parameters` has a `struct` code for each."""
        module = self.driver.module_from_buffer(cubin)
        function = module.get_function(entry)  # keeps its module loaded
        function.set_attribute(self.driver.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes)
        return function.prepare(parameters)

    def capture(self, enqueue: Callable[[Stream], None], owner: ExitStack) -> "Graph":
        """Runs `enqueue` once for real, which TensorRT requires, and then records it."""
        bindings, stream = self._bindings, self.driver.Stream()
        handle = bindings.CUstream(stream.handle)
        enqueue(stream)
        stream.synchronize()
        mode = bindings.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        self._checked(bindings.cuStreamBeginCapture(handle, mode))
        try:
            enqueue(stream)
        finally:
            ended = bindings.cuStreamEndCapture(handle)
        graph = self._checked(ended)
        owner.callback(bindings.cuGraphDestroy, graph)
        runnable = self._checked(bindings.cuGraphInstantiate(graph, 0))
        owner.callback(bindings.cuGraphExecDestroy, runnable)
        return Graph(lambda: self._checked(bindings.cuGraphLaunch(runnable, handle)), stream)

    def _checked(self, returned: tuple[Any, ...]) -> Any:
        if returned[0] != self._bindings.CUresult.CUDA_SUCCESS:
            raise EngineFault(f"{self.name} failed: {returned[0].name}")
        return returned[-1]


class Graph:
    def __init__(self, launch: Callable[[], None], stream: Stream) -> None:
        self.launch = launch
        self.wait = stream.synchronize


@functools.cache
def open_gpu() -> Gpu:
    """The first GPU. It is opened once and kept, since pycuda cannot drop a primary context cleanly."""
    return Gpu()


def _import_library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise NoGpu(
            f"A GPU needs {name}, which did not load ({error}). {advice_for_pycuda(str(error))}"
        ) from error


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT
