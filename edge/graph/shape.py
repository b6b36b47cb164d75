"""A model at one frame size, where its index tables are constants."""

from collections.abc import Iterable

import numpy as np
import onnx
from onnx import ModelProto, numpy_helper

from edge.graph.edit import QUANTIZERS, copy_of, set_nodes
from edge.graph.weights import Step, table_names
from edge.ort import import_onnxruntime
from firmware_bridge.frames import Shape


def part_for(model: ModelProto, outputs: Iterable[str]) -> ModelProto:
    """No more of the model than computes these values."""
    part = copy_of(model)
    del part.graph.output[:], part.metadata_props[:]
    part.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    set_nodes(part.graph, part.graph.node)
    return part


def index_tables(model: ModelProto, steps: list[Step], shape: Shape) -> dict[str, np.ndarray]:
    """A LUSwin's tables for one frame size. Computed with numpy, so that an engine needs no runtime."""
    from onnx.reference import ReferenceEvaluator  # slow to import, and only fused engines run it

    names = table_names(steps)
    frames = np.broadcast_to(np.float32(0), (1, *shape))
    tables = ReferenceEvaluator(part_for(model, names)).run(names, {"frames": frames})
    return dict(zip(names, map(np.asarray, tables), strict=True))


def fix_shape(model: ModelProto, shape: Shape) -> ModelProto:
    """For one frame of `shape`. All that the pixels do not affect is folded, but for the weights' Q/DQ."""
    model = copy_of(model)
    graph = model.graph
    varying, live = {"frames"}, []
    for node in graph.node:
        if node.op_type in QUANTIZERS or (node.op_type != "Shape" and varying.intersection(node.input)):
            varying.update(node.output)
            live.append(node)
    known = varying | {tensor.name for tensor in graph.initializer} | {""}
    constants = _evaluate(model, (name for node in live for name in node.input if name not in known), shape)
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    set_nodes(graph, live)
    for value in (graph.input[0], graph.output[0]):
        value.CopyFrom(onnx.helper.make_tensor_value_info(value.name, onnx.TensorProto.FLOAT, (1, *shape)))
    return model


def _evaluate(model: ModelProto, names: Iterable[str], shape: Shape) -> dict[str, np.ndarray]:
    """The values that any model computes under these names for one blank frame of `shape`."""
    names = list(dict.fromkeys(names))
    if not names:
        return {}
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    part = part_for(model, names).SerializeToString()
    session = onnxruntime.InferenceSession(part, options, ["CPUExecutionProvider"])
    return dict(zip(names, session.run(names, {"frames": np.zeros((1, *shape), np.float32)}), strict=True))
