"""LUSwin at one frame size, written again from its steps. Each runtime fills in the form that suits it."""

from abc import ABC, abstractmethod

import numpy as np
from onnx import ModelProto, TensorProto, helper

from edge.graph.shape import index_tables
from edge.graph.weights import Linear, Step, Weights
from edge.graph.writer import Writer
from firmware_bridge.frames import Shape


class LUSwinGraph(ABC):
    """A method for each kind of step. Tokens are (1, token, channel)."""

    def __init__(self, model: ModelProto, steps: list[Step], shape: Shape) -> None:
        frames, clean = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, *shape))
            for name in ("frames", "clean")
        )
        graph = helper.make_graph([], "luswin", [frames], [clean])
        self._model = helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import)
        self._steps, self._shape = steps, shape
        self._tables = index_tables(model, steps, shape)
        self._skips: list[str] = []
        self.weights = Weights(model)
        self.write = Writer(self._model.graph, "lean")

    def build(self) -> ModelProto:
        x = "frames"
        for step in self._steps:
            x = getattr(self, step["kind"])(x, step)
        self.write("Clip", self.write("Slice", x, [0, 0], self._shape, [1, 2]), 0.0, 1.0, output="clean")
        return self._model

    @abstractmethod
    def embed(self, frames: str, step: Step) -> str: ...

    @abstractmethod
    def attend(self, windows: str, step: Step) -> str:
        """From normalised tokens in their windows' order to what attention adds to each token."""

    @abstractmethod
    def head(self, x: str, step: Step) -> str:
        """The clean frame, in whole patches."""

    def layer(self, x: str, step: Step) -> str:
        write, name, dim = self.write, step["name"], step["dim"]
        x = write("Add", x, self.attend(self._norm(self._gather(x, step["tokens"]), dim), step))
        hidden = self._linear(self._norm(x, dim), f"{name}.fc1")
        relu = step["activation"] == "relu"
        hidden = write("Relu", hidden) if relu else write("Gelu", hidden, approximate="tanh")
        return write("Add", x, self._linear(hidden, f"{name}.fc2"))

    def merge(self, x: str, step: Step) -> str:
        self._skips.append(x)
        x = self.write("Reshape", self._gather(x, step["tokens"]), (1, -1, 4 * step["dim"]))
        return self._linear(x, f"{step['name']}.linear")

    def expand(self, x: str, step: Step) -> str:
        write, name = self.write, step["name"]
        x = write("Reshape", self._linear(x, f"{name}.linear"), (1, -1, step["dim"]))
        gain, bias = self.weights[f"{name}.norm.weight"], self.weights[f"{name}.norm.bias"]
        x = write("LayerNormalization", self._gather(x, step["slots"]), gain, bias)
        return write("Add", x, self._skips.pop())

    def _bordered(self, frames: str, step: Step) -> str:
        rows = self.write("Gather", frames, self._tables[step["rows"]], axis=1)
        return self.write("Gather", rows, self._tables[step["columns"]], axis=2)

    def _linear(self, x: str, name: str) -> str:
        return self._apply(x, self.weights.linear(name))

    def _apply(self, x: str, layer: Linear) -> str:
        weight = self._rounded(layer.weight, layer.weight_scale, layer.weight.ndim - 1)
        x = self.write("MatMul", self._rounded(x, layer.input_scale, 0), weight)
        return x if layer.bias is None else self.write("Add", x, layer.bias)

    def _rounded(self, x: str | np.ndarray, scale: np.ndarray | None, axis: int) -> str | np.ndarray:
        if scale is not None:
            for op in ("QuantizeLinear", "DequantizeLinear"):
                x = self.write(op, x, scale, np.zeros_like(scale, np.int8), axis=axis)
        return x

    def _gather(self, x: str, table: str) -> str:
        return self.write("Gather", x, self._tables[table].ravel(), axis=1)

    def _norm(self, x: str, dim: int) -> str:
        return self.write("LayerNormalization", x, np.ones(dim))
