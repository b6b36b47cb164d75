"""A LUSwin's numbers, by the names in its steps."""

from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, numpy_helper

Step = dict[str, Any]
PATCH, OVERLAP = 4, 2  # pixels on a token's side, and beyond it that stem and head see
SLOTS = 64  # tokens in a window
INT8_RANGE = (-128, 127)  # where ONNX and TensorRT saturate
UNSIGNED_ZERO = np.array(128, np.uint8)  # the same steps, as the fast x86 kernels take activations
LARGEST_WEIGHT = 63  # with 8 bits, x86 processors without VNNI saturate their sums; 7 cost about 0.01 dB


class Linear(NamedTuple):
    weight: np.ndarray  # (in, out)
    bias: np.ndarray | None
    input_scale: np.ndarray | None  # None where the layer is not quantized
    weight_scale: np.ndarray | None


class Weights(dict[str, np.ndarray]):
    def __init__(self, model: ModelProto) -> None:
        super().__init__({tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer})

    def linear(self, name: str) -> Linear:
        return Linear(self[f"{name}.weight"], *(self.get(f"{name}.{part}") for part in Linear._fields[1:]))

    def position_bias(self, layer: Step) -> np.ndarray:
        """(head, query, key)"""
        return self[f"{layer['name']}.position_bias"][:, self[layer["relative"]]]


def round_weights(weight: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """As a model's own QuantizeLinear does: half to even, and saturating."""
    return np.rint(weight / scale).clip(*INT8_RANGE).astype(np.int8)


def has_float_form(model: ModelProto) -> bool:
    """Whether all its weights are floats, perhaps behind Q and DQ, so that it can run unquantized."""
    rounded = {node.output[0] for node in model.graph.node if node.op_type == "QuantizeLinear"}
    return all(node.input[0] in rounded for node in model.graph.node if node.op_type == "DequantizeLinear")


def table_names(steps: list[Step]) -> list[str]:
    keys = ("rows", "columns", "ring", "tokens", "slots")
    return list(dict.fromkeys(step[key] for step in steps for key in keys if key in step))
