"""A fixed-shape model in half precision, for a TensorRT that takes its types from the graph."""

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from edge.graph.edit import QUANTIZERS, copy_of, set_nodes
from firmware_bridge.errors import UserError

PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul", *QUANTIZERS)
FLOAT, HALF = int(TensorProto.FLOAT), int(TensorProto.FLOAT16)
HALF_SUFFIX = ".half"  # of every FP16 value's name


def to_half(model: ModelProto) -> ModelProto:
    """Products, and all that follows from them alone, become FP16.

    What meets the frame itself stays FP32, so a network that adds to its input keeps all 16 bits of a pixel.
    """
    model = copy_of(model)
    graph = model.graph
    opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    inferred = onnx.shape_inference.infer_shapes(model).graph
    values = (*inferred.input, *inferred.value_info, *inferred.output)
    weights = {tensor.name: tensor for tensor in graph.initializer}
    floats = {value.name for value in values if value.type.tensor_type.elem_type == FLOAT}
    floats |= {name for name, tensor in weights.items() if tensor.data_type == FLOAT}
    made = {(name, FLOAT) for name in (*weights, "frames")}
    nodes: list[NodeProto] = []

    def typed(name: str, kind: int) -> str:
        names = {FLOAT: name, HALF: name + HALF_SUFFIX}
        if (name, kind) not in made:
            made.add((name, kind))
            if name in weights:
                graph.initializer.append(_halved(weights[name], names[HALF]))
            else:
                nodes.append(helper.make_node("Cast", [names[FLOAT + HALF - kind]], [names[kind]], to=kind))
        return names[kind]

    halves: set[str] = set()
    for node in graph.node:
        free = [name in floats and _takes_half(node, index, opset) for index, name in enumerate(node.input)]
        live = [name for name in node.input if name in floats and name not in weights]
        joins = any if node.op_type == "Concat" else all  # which computes nothing, and feeds a product
        follows = bool(live) and joins(name in halves for name in live) and node.op_type != "Cast"
        kind = HALF if any(free) and (node.op_type in PRODUCTS or follows) else FLOAT
        for index, name in enumerate(node.input):
            if name in floats:
                node.input[index] = typed(name, kind if free[index] else FLOAT)
        for index, name in enumerate(node.output):
            made.add((name, kind))
            if name in floats and kind == HALF:
                halves.add(name)
                node.output[index] = typed(name, HALF)
        nodes.append(node)
    typed(graph.output[0].name, FLOAT)
    set_nodes(graph, nodes)
    return model


def _takes_half(node: NodeProto, index: int, opset: int) -> bool:
    if not onnx.defs.has(node.op_type, node.domain):
        return False
    inputs = onnx.defs.get_schema(node.op_type, opset, node.domain).inputs
    return "tensor(float16)" in inputs[min(index, len(inputs) - 1)].types


def _halved(weight: TensorProto, name: str) -> TensorProto:
    array = numpy_helper.to_array(weight)
    if np.abs(array[np.isfinite(array)]).max(initial=0) > np.finfo(np.float16).max:
        raise UserError(f"{weight.name} is too large for half precision. Run this model as .onnx instead.")
    return numpy_helper.from_array(array.astype(np.float16), name)
