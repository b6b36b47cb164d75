"""A double of TensorRT 10 or 11, whose plans are ONNX graphs that onnxruntime runs in the double's memory."""

import enum
import math

import numpy as np
import onnx
import onnxruntime

from edge.graph.edit import copy_of
from edge.graph.writer import Writer
from tests.gpu.driver import as_module


def tensorrt_double(machine, version, refuse=lambda graph: None):
    """`refuse` may give a reason not to build a graph. Builds are noted in `machine.log`."""
    weak, stamp = version.startswith("10."), version.encode().ljust(16)
    flags = {"FP16": 0, "INT8": 1, "PREFER_PRECISION_CONSTRAINTS": 10} if weak else {}
    BuilderFlag = enum.Enum("BuilderFlag", flags)
    MemoryPoolType = enum.Enum("MemoryPoolType", {"WORKSPACE": 0})
    float32 = object()

    class ILogger:
        Severity = enum.IntEnum("Severity", {"INTERNAL_ERROR": 0, "ERROR": 1, "WARNING": 2})

    class ITensor:
        name = dtype = None

    class ILayer:
        num_inputs = property(lambda self: len(self._node.input))

        def get_input(self, index):
            return self._tensor(self._node.input[index])

        def get_output(self, index):
            return self._tensor(self._node.output[index])

        def _tensor(self, name):
            tensor = ITensor()
            tensor.name, tensor.dtype = name, float32 if name in self._network._floats else None
            return tensor if name else None

        if weak:
            precision = None

            def set_output_type(self, index, dtype):
                assert self.precision is dtype is self.get_output(index).dtype
                self._network._pinned.add(self._node.output[index])

    class INetworkDefinition:
        num_layers = property(lambda self: len(self._model.graph.node))

        def get_layer(self, index):
            layer = ILayer()
            layer._network, layer._node = self, self._model.graph.node[index]
            return layer

    class OnnxParser:
        num_errors = 0

        def __init__(self, network, logger):
            self._network = network

        def parse(self, model):
            network = self._network
            network._model = with_clips_split(onnx.load_from_string(model))
            onnx.checker.check_model(network._model, full_check=True)
            network._floats, network._pinned = float_values(network._model), set()
            return True

        def get_error(self, index):
            raise IndexError(index)

    class IBuilderConfig:
        __slots__ = ("_flags", "max_aux_streams")

        def __init__(self):
            self._flags = set()

        def set_memory_pool_limit(self, pool, pool_size):
            assert pool is MemoryPoolType.WORKSPACE

        def set_flag(self, flag):
            self._flags.add(flag.name)

    class Builder:
        def __init__(self, logger):
            machine.enter()
            self._logger = logger

        def create_network(self, flags):
            assert flags == 0
            return INetworkDefinition()

        def create_builder_config(self):
            return IBuilderConfig()

        def build_serialized_network(self, network, config):
            if reason := refuse(network._model.graph):
                return self._logger.log(ILogger.Severity.ERROR, reason)
            model = network._model
            machine.log.append(("build", config._flags, model.graph, network._pinned))
            if "FP16" in config._flags:
                heeded = "PREFER_PRECISION_CONSTRAINTS" in config._flags
                model = in_half_but_for(network._pinned if heeded else set(), model)
            return memoryview(stamp + model.SerializeToString())

    class IExecutionContext:
        def __init__(self, session):
            self._session, self._addresses = session, {}
            self._ends = {end.name: end for end in (*session.get_inputs(), *session.get_outputs())}

        def set_tensor_address(self, name, memory):
            self._addresses[name] = memory
            return name in self._ends and type(memory) is int and memory % 256 == 0

        def execute_async_v3(self, stream_handle):
            addresses = dict(self._addresses)

            def array(end):
                dtype = np.dtype({"tensor(uint8)": "u1", "tensor(float)": "f4"}[end.type])
                data = machine.memory.view(addresses[end.name], math.prod(end.shape) * dtype.itemsize)
                return data.view(dtype).reshape(end.shape)

            def run():
                results = self._session.run(
                    None, {end.name: array(end) for end in self._session.get_inputs()}
                )
                for end, result in zip(self._session.get_outputs(), results, strict=True):
                    array(end)[:] = result

            machine.enqueue(stream_handle, "tensorrt", run)
            return addresses.keys() == self._ends.keys()

    class ICudaEngine:
        def __init__(self, graph):
            self._session = plain_session(graph)

        def create_execution_context(self):
            machine.outside_capture()
            return IExecutionContext(self._session)

    class Runtime:
        def __init__(self, logger):
            machine.enter()
            self._logger = logger

        def deserialize_cuda_engine(self, serialized_engine):
            if not serialized_engine.startswith(stamp):
                return self._logger.log(ILogger.Severity.ERROR, "Version tag does not match")
            return ICudaEngine(serialized_engine[len(stamp) :])

    __version__ = version
    return as_module("tensorrt", locals(), "machine", "version", "refuse", "weak", "stamp", "flags")


def float_values(model):
    graph = onnx.shape_inference.infer_shapes(model).graph
    values = (*graph.input, *graph.value_info, *graph.output)
    return {value.name for value in values if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT}


def with_clips_split(model):
    """The real parser makes several layers of some nodes, with tensors between them that it names itself."""
    nodes = []
    for node in model.graph.node:
        if node.op_type == "Clip" and len(node.input) == 3 and all(node.input):
            between = f"(Unnamed Layer* {len(nodes)}) [ElementWise]_output"
            nodes.append(onnx.helper.make_node("Max", node.input[:2], [between]))
            node = onnx.helper.make_node("Min", [between, node.input[2]], node.output)
        nodes.append(node)
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model


def in_half_but_for(pinned, model):
    """The worst that TensorRT 10 may choose: each layer that is not pinned reads and writes FP16."""
    model = copy_of(model)
    floats, layers = float_values(model), list(model.graph.node)
    del model.graph.node[:]
    write = Writer(model.graph, "half")

    def rounded(name, output=""):
        half = write("Cast", name, to=onnx.TensorProto.FLOAT16)
        return write("Cast", half, to=onnx.TensorProto.FLOAT, output=output)

    for node in layers:
        result = node.output[0]
        if result in pinned:
            model.graph.node.append(node)
            continue
        node.input[:1] = [rounded(name) if name in floats else name for name in node.input[:1]]
        if result in floats:
            node.name = node.output[0] = f"{result}.unrounded"
        model.graph.node.append(node)
        if result in floats:
            rounded(node.output[0], result)
    return model


def plain_session(graph):
    model = onnx.load_from_string(graph) if isinstance(graph, bytes) else onnx.load(graph)
    nodes = []
    for node in model.graph.node:
        if node.op_type == "QuantizeLinear":  # given FP16, the onnxruntime of Python 3.10 truncates
            for position in (0, 1):
                wide = f"{node.output[0]}.wide{position}"
                nodes.append(
                    onnx.helper.make_node("Cast", [node.input[position]], [wide], to=onnx.TensorProto.FLOAT)
                )
                node.input[position] = wide
        nodes.append(node)
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
