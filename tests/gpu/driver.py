"""A double of pycuda and cuda.bindings that keeps the driver's rules and really runs what is launched.

`test_bindings.py` holds its names and signatures to the real ones.
"""

import enum
import functools
import os
import struct
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np

from edge.engines.cuda import NoGpu
from tests.gpu import ptx

DEFAULT_SHARED_BYTES, LEAST_OPT_IN_BYTES = 48 * 1024, 99 * 1024


class Memory:
    """One arena for device and pinned memory. Nothing is reused, so a use after free is caught."""

    def __init__(self, size):
        self.bytes = np.empty(size, np.uint8)
        self.base, self.blocks = self.bytes.ctypes.data, {}
        self._next = self.base + -self.base % 256

    def allocate(self, size):
        if self._next + size > self.base + len(self.bytes):
            return None
        address, self._next = self._next, self._next + size + -size % 256 + 256
        self.blocks[address] = size
        self.view(address, size)[:] = 0xFF  # NaN, as any float
        return address

    def offsets(self, addresses, size):
        if len(addresses):
            start = max((start for start in self.blocks if start <= addresses.min()), default=None)
            assert start and addresses.max() + size <= start + self.blocks[start], "outside any allocation"
        return addresses - self.base

    def view(self, address, size):
        start = self.offsets(np.array([int(address)]), size)[0]
        return self.bytes[start : start + size]


def no_gpu():
    raise NoGpu("This test has no GPU.")


def run_compiled(cubin, grid, threads, shared_bytes, block, memory):
    ptx.run(compiled_ptx(cubin), grid, threads, shared_bytes, block, memory)


@functools.cache
def compiled_ptx(cubin):
    """Triton's cache has it beside the binary."""
    cache = Path(os.environ.get("TRITON_CACHE_DIR", Path.home() / ".triton/cache"))
    same = (path for path in cache.glob("*/*.cubin") if path.stat().st_size == len(cubin))
    return next(path for path in same if path.read_bytes() == cubin).with_suffix(".ptx").read_text()


class Machine:
    """`modules` go into sys.modules. Set `fault` to make the next wait for the GPU fail."""

    def __init__(self, sm=87, integrated=True, execute=run_compiled, memory_bytes=1 << 30):
        self.sm, self.integrated, self.execute = sm, integrated, execute
        self.memory, self.fault, self.depth = Memory(memory_bytes), None, 0
        self.multiprocessors, self.refusal = 8, None
        self.streams, self.graphs, self.pinned, self.log = {}, set(), set(), []
        driver = _pycuda(self)
        self.modules = {"pycuda": SimpleNamespace(driver=driver), "pycuda.driver": driver}
        self.modules["cuda.bindings.driver"] = _bindings(self)

    def enter(self):
        assert self.depth, "no context is current"

    def enqueue(self, handle, name, action):
        """Work waits for `synchronize`, so a result read too early is wrong."""
        self.enter()
        stream = self.streams[handle]
        (stream.queue if stream.recording is None else stream.recording).append((name, action))

    def outside_capture(self):
        self.enter()
        assert all(stream.recording is None for stream in self.streams.values()), "not allowed in a capture"


def _pycuda(machine):
    memory = machine.memory

    class Error(Exception):
        pass

    class MemoryError(Error):
        pass

    class device_attribute(enum.IntEnum):
        MULTIPROCESSOR_COUNT, INTEGRATED = 16, 18

    class function_attribute(enum.IntEnum):
        MAX_DYNAMIC_SHARED_SIZE_BYTES = 8

    class host_alloc_flags:
        DEVICEMAP = 2

    class Context:
        def push(self):
            machine.depth += 1

        @staticmethod
        def pop():
            machine.enter()
            machine.depth -= 1

    class Device:
        def __init__(self, number):
            assert number == 0 and "init" in machine.log

        def name(self):
            return "Double"

        def compute_capability(self):
            return divmod(machine.sm, 10)

        def get_attribute(self, attribute):
            return {"MULTIPROCESSOR_COUNT": machine.multiprocessors, "INTEGRATED": int(machine.integrated)}[
                attribute.name
            ]

        def retain_primary_context(self):
            return Context()

    class DeviceAllocation:
        def __init__(self, size):
            machine.outside_capture()
            self._address = memory.allocate(size)
            if self._address is None:
                raise MemoryError("cuMemAlloc failed: out of memory")

        def __int__(self):
            return self._address

        def free(self):
            machine.outside_capture()
            del memory.blocks[self._address]

    class HostPointer(DeviceAllocation):
        def __init__(self, size, flags):
            self._address = None
            super().__init__(size)
            machine.pinned.add(self._address)
            self._flags, self.__array_interface__ = flags, memory.view(self, size).__array_interface__

        def get_device_pointer(self):
            assert self._flags & host_alloc_flags.DEVICEMAP
            return int(self)

        def __del__(self):
            memory.blocks.pop(self._address, None)

    class Stream:
        def __init__(self):
            machine.enter()
            self._state = machine.streams[len(machine.streams) + 1] = SimpleNamespace(
                queue=[], recording=None
            )
            self._handle = len(machine.streams)

        @property
        def handle(self):
            return self._handle

        def synchronize(self):
            machine.outside_capture()
            queue, self._state.queue = self._state.queue, []
            if machine.fault:
                raise Error(machine.fault)
            for name, action in queue:
                machine.log.append(name)
                action()

    class Function:
        def __init__(self, cubin, name):
            self._cubin, self._name, self._shared_limit = cubin, name, DEFAULT_SHARED_BYTES

        def set_attribute(self, attribute, value):
            assert (
                attribute is function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES and value <= LEAST_OPT_IN_BYTES
            )
            self._shared_limit = value

        def prepare(self, arg_types):
            self._format = arg_types
            return self

        def prepared_async_call(self, grid, block, stream, *args, shared_size=0):
            assert all(type(side) is int and 0 < side < 2**16 for side in (*grid, *block)) and block[1:] == (
                1,
                1,
            )
            assert shared_size <= self._shared_limit
            launch = (self._cubin, grid, block[0], shared_size, struct.pack(self._format, *args), memory)
            # Nobody reads what the run before a capture makes, and skipping it halves the tests' time.
            wanted = stream._state.recording is not None
            machine.enqueue(stream.handle, self._name, lambda: wanted and machine.execute(*launch))

    class Module:
        def __init__(self, cubin):
            self._cubin = cubin

        def get_function(self, name):
            assert name.encode() in self._cubin
            return Function(self._cubin, name)

    def init():
        if machine.refusal:
            raise Error(machine.refusal)
        machine.log.append("init")

    def module_from_buffer(buffer):
        machine.outside_capture()
        flags = struct.unpack_from("<I", buffer, 48)[0]  # the ELF header's
        if machine.sm not in (flags & 255, flags >> 8 & 255):
            raise Error("cuModuleLoadDataEx failed: no kernel image is available for execution on the device")
        return Module(buffer)

    def mem_alloc(size):
        return DeviceAllocation(size)

    def pagelocked_zeros(shape, dtype, order="C", mem_flags=0):
        array = np.asarray(HostPointer(shape * np.dtype(dtype).itemsize, mem_flags))
        array[:] = 0
        return array

    def memset_d8(dest, data, size):
        machine.outside_capture()
        memory.view(dest, size)[:] = data

    def memcpy_htod(dest, src):
        machine.outside_capture()
        memory.view(dest, src.nbytes)[:] = np.frombuffer(src, np.uint8)

    def copy_later(name, target, source, size, stream):
        machine.enqueue(
            stream.handle, name, lambda: np.copyto(memory.view(target, size), memory.view(source, size))
        )

    def memcpy_htod_async(dest, src, stream):
        copy_later("upload", dest, src.ctypes.data, src.nbytes, stream)

    def memcpy_dtoh_async(dest, src, stream):
        copy_later("download", dest.ctypes.data, src, dest.nbytes, stream)

    return as_module("pycuda.driver", locals(), "machine", "memory", "copy_later")


def _bindings(machine):
    class CUresult(enum.IntEnum):
        CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE = 0, 1

    class CUstreamCaptureMode(enum.IntEnum):
        CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1

    class CUstream(int):
        pass

    class Handle:
        def __init__(self, nodes):
            self.nodes = nodes
            machine.graphs.add(self)

    def cuStreamBeginCapture(hStream, mode):
        assert isinstance(hStream, CUstream) and isinstance(mode, CUstreamCaptureMode)
        machine.outside_capture()
        machine.streams[hStream].recording = []
        return (CUresult.CUDA_SUCCESS,)

    def cuStreamEndCapture(hStream):
        stream = machine.streams[hStream]
        graph, stream.recording = Handle(stream.recording), None
        return CUresult.CUDA_SUCCESS, graph

    def cuGraphInstantiate(hGraph, flags):
        machine.outside_capture()
        return CUresult.CUDA_SUCCESS, Handle(hGraph.nodes)

    def cuGraphLaunch(hGraphExec, hStream):
        if hGraphExec not in machine.graphs:
            return (CUresult.CUDA_ERROR_INVALID_VALUE,)
        machine.log.append("graph")
        for node in hGraphExec.nodes:
            machine.enqueue(hStream, *node)
        return (CUresult.CUDA_SUCCESS,)

    def cuGraphDestroy(hGraph):
        machine.enter()
        machine.graphs.remove(hGraph)
        return (CUresult.CUDA_SUCCESS,)

    def cuGraphExecDestroy(hGraphExec):
        return cuGraphDestroy(hGraphExec)

    return as_module("cuda.bindings.driver", locals(), "machine", "Handle")


def as_module(title, names, *private):
    module = ModuleType(title)
    module.__spec__ = ModuleSpec(title, None)
    vars(module).update({name: value for name, value in names.items() if name not in private})
    return module
