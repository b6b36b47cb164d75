"""TensorRT 10 picks each layer's precision, and FP16 on a pixel's own path would band a 16-bit frame."""

from typing import Any

from onnx import ModelProto

from edge.builders.tensorrt.half import HALF_SUFFIX
from edge.engines.plan import ENDS


def pixel_path(half: ModelProto) -> set[str]:
    """The values that the FP16 graph keeps in FP32 on their way to the clean pixels."""
    wanted = {clean for _, clean in ENDS.values()}
    path = set()
    for node in reversed(half.graph.node):
        made = wanted.intersection(node.output)
        if made and not any(name.endswith(HALF_SUFFIX) for name in node.input):
            path |= made
            wanted.update(node.input)
    return path


def pin_to_fp32(trt: Any, network: Any, graph: ModelProto, values: set[str]) -> None:
    """Pins the layers that make these values of `graph`, which `network` was parsed from."""
    named = {name for node in graph.graph.node for name in node.output}
    pinned = set(values)
    for index in reversed(range(network.num_layers)):
        layer = network.get_layer(index)
        result = layer.get_output(0)
        if result.name not in pinned:
            continue
        inputs = [tensor for tensor in map(layer.get_input, range(layer.num_inputs)) if tensor is not None]
        # The parser makes several layers of some nodes, and names the tensors between them itself.
        pinned |= {tensor.name for tensor in inputs} - named
        # The casts from and to bytes stay free: whole numbers up to 255 are exact in FP16.
        if inputs and inputs[0].dtype == result.dtype == trt.float32:
            layer.precision = trt.float32
            layer.set_output_type(0, trt.float32)
