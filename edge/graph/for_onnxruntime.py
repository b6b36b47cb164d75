"""Our models rewritten with onnxruntime's integer products, and with no transposes."""

import numpy as np
from onnx import ModelProto, NodeProto, helper, numpy_helper

from edge.graph.edit import copy_of, set_nodes
from edge.graph.metadata import ModelInfo
from edge.graph.weights import UNSIGNED_ZERO, Weights, round_weights

CONTRIB = "com.microsoft"


def for_onnxruntime(model: ModelProto, info: ModelInfo) -> ModelProto:
    """`model` is the result of `fix_shape` on one of ours, whose weights it finds by name."""
    rewrite = _Rewrite(copy_of(model))
    for step in info.steps:
        if step["kind"] == "layer":
            rewrite.split_heads(step["name"], step["heads"])
    return rewrite.finish()


class _Rewrite:
    def __init__(self, model: ModelProto) -> None:
        self._model, graph = model, model.graph
        self._weights = Weights(model)
        self._maker = {name: node for node in graph.node for name in node.output}
        self._reader = {name: node for node in graph.node for name in node.input}  # the last one
        self._replacements: dict[str, list[NodeProto]] = {}  # by the value that they make
        for node in graph.node:
            if node.op_type == "MatMul" and node.input[1].endswith(".weight_dq"):
                self._fuse_linear(node.input[1].removesuffix(".weight_dq"))

    def finish(self) -> ModelProto:
        graph = self._model.graph
        set_nodes(
            graph, [new for node in graph.node for new in self._replacements.get(node.output[0], [node])]
        )
        self._model.opset_import.append(helper.make_opsetid(CONTRIB, 1))
        return self._model

    def split_heads(self, layer: str, heads: int) -> None:
        """A product for each head's queries, keys and values lays them out as attention needs them."""
        name = f"{layer}.qkv"
        mixed = self._maker[self._maker[f"{layer}.proj.input_q"].input[0]].input[0]
        softmax = self._reader[self._result(name)]
        while softmax.op_type != "Softmax":
            softmax = self._reader[softmax.output[0]]
        bias = self._weights[self._maker[softmax.input[0]].input[1]][0]  # (head, token, token)
        dim = len(self._weights[f"{name}.weight"])
        width = dim // heads
        nodes = [self._quantize(name), self._reshape(f"{name}.input_u8", (-1, bias.shape[-1], dim), name)]
        for head in range(heads):
            q, k, v, raw, scores, shares, result = (f"{name}.{head}.{step}" for step in range(7))
            for part, start in zip((q, k, v), range(head * width, 3 * dim, dim), strict=True):
                nodes.append(self._product(name, name, part, slice(start, start + width)))
            nodes += [
                helper.make_node("FusedMatMul", [q, k], [raw], domain=CONTRIB, transB=1, alpha=width**-0.5),
                helper.make_node("Add", [raw, self._constant(f"{raw}.bias", bias[head])], [scores]),
                helper.make_node("Softmax", [scores], [shares]),
                helper.make_node("MatMul", [shares, v], [result]),
            ]
        results = [node.output[0] for node in nodes if node.op_type == "MatMul"]
        nodes.append(helper.make_node("Concat", results, [f"{name}.heads"], axis=2))
        self._replacements[mixed] = [*nodes, self._reshape(f"{name}.heads", (1, -1, dim), mixed)]
        del self._replacements[self._result(name)]

    def _fuse_linear(self, name: str) -> None:
        result = self._result(name)
        self._replacements[result] = [self._quantize(name), self._product(name, f"{name}.input_u8", result)]

    def _result(self, name: str) -> str:
        last_operand = f"{name}.bias" if f"{name}.bias" in self._weights else f"{name}.weight_dq"
        return self._reader[last_operand].output[0]

    def _quantize(self, name: str) -> NodeProto:
        source, scale, _ = self._maker[f"{name}.input_q"].input
        zero = self._constant(f"{name}.zero_u8", UNSIGNED_ZERO)
        return helper.make_node("QuantizeLinear", [source, scale, zero], [f"{name}.input_u8"])

    def _product(self, name: str, source: str, result: str, columns: slice = slice(None)) -> NodeProto:
        scale = self._weights[f"{name}.weight_scale"][columns]
        weight = round_weights(self._weights[f"{name}.weight"][:, columns], scale)
        inputs = [source, self._constant(f"{result}.w", weight), f"{name}.input_scale"]
        inputs += [self._constant(f"{result}.scale", scale), f"{name}.zero_u8"]
        inputs.append(self._constant(f"{result}.zero", np.zeros((), np.int8)))
        if f"{name}.bias" in self._weights:
            inputs.append(self._constant(f"{result}.b", self._weights[f"{name}.bias"][columns]))
        return helper.make_node("MatMulIntegerToFloat", inputs, [result], domain=CONTRIB)

    def _reshape(self, source: str, shape: tuple[int, ...], result: str) -> NodeProto:
        return helper.make_node(
            "Reshape", [source, self._constant(f"{result}.shape", np.array(shape))], [result]
        )

    def _constant(self, name: str, array: np.ndarray) -> str:
        if name not in self._weights:
            self._weights[name] = array
            self._model.graph.initializer.append(numpy_helper.from_array(array, name))
        return name
