"""LUSwin at one frame size, written again from its steps so that TensorRT needs fewer kernels.

`python -m benchmarks.gpu_counts` counts what the result costs.
"""

from itertools import product, takewhile

import numpy as np
from onnx import ModelProto, numpy_helper

from edge.graph.luswin import LUSwinGraph
from edge.graph.shape import fix_shape
from edge.graph.weights import OVERLAP, PATCH, SLOTS, Step
from firmware_bridge.frames import Shape


def for_tensorrt(model: ModelProto, steps: list[Step], shape: Shape) -> ModelProto:
    """For one frame of `shape`, in FP32. A model with no steps keeps its own form."""
    if not steps:
        return _with_norm_biases(fix_shape(model, shape))
    network = _Network(model, steps, shape)
    # TensorRT fuses a bias, ReLU or residual into an FP16 product but not into an INT8 one. In the last
    # block of the finest level, whose rounding shows most, that is worth more than an INT8 MLP.
    last_block = takewhile(lambda step: step["kind"] == "layer", reversed(steps[-3:-1]))
    for step, linear, scale in product(last_block, ("fc1", "fc2"), ("input_scale", "weight_scale")):
        network.weights.pop(f"{step['name']}.{linear}.{scale}", None)
    return _with_norm_biases(network.build())


def _with_norm_biases(model: ModelProto) -> ModelProto:
    """TensorRT 10's parser makes up a scalar for a missing bias, but its layer wants the scale's shape."""
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "LayerNormalization" and not any(node.input[2:]) and node.input[1] in stored:
            zeros = np.zeros_like(numpy_helper.to_array(stored[node.input[1]]))
            node.input[2:] = [f"{node.output[0]}.bias"]
            graph.initializer.append(numpy_helper.from_array(zeros, node.input[2]))
    return model


class _Network(LUSwinGraph):
    def embed(self, frames: str, step: Step) -> str:
        """Patches become channels, since TensorRT pads a convolution of one channel."""
        write = self.write
        rows, columns = self._tables[step["rows"]], self._tables[step["columns"]]
        self._pixels = self._bordered(frames, step)
        blocks = (len(rows) // PATCH, PATCH, len(columns) // PATCH, PATCH)
        x = write("Reshape", write("Sub", self._pixels, step["centre"]), blocks)
        self._blocks = write("Reshape", write("Transpose", x, perm=[1, 3, 0, 2]), (1, -1, *blocks[::2]))
        stem = _over_blocks(self.weights["ends.stem.weight"] * step["gain"])
        x = write("Conv", self._blocks, stem, self.weights["ends.stem.bias"])
        return write("Transpose", write("Reshape", x, (1, step["dim"], -1)), perm=[0, 2, 1])

    def attend(self, windows: str, step: Step) -> str:
        return self._project(self._mix(self._linear(windows, f"{step['name']}.qkv"), step), step)

    def head(self, x: str, step: Step) -> str:
        """One convolution of tokens and pixels gives both a patch's change and its Laplacian."""
        write, weights, ring = self.write, self.weights, self._tables[step["ring"]]
        rows, columns = ring.shape[0] - 2, ring.shape[1] - 2
        x = write("Reshape", self._gather(x, step["ring"]), (1, *ring.shape, -1))
        blocks = write("Pad", self._blocks, [0] * 6 + [1, 1])  # to the size of the ring
        x = write("Concat", write("Transpose", x, perm=[0, 3, 1, 2]), blocks, axis=1)
        tokens, bias = (
            weights[f"ends.head_tokens.{part}"] / step["gain"] ** 2 for part in ("weight", "bias")
        )
        pixels = _over_blocks(np.concatenate([weights["ends.head_pixels.weight"], weights["ends.laplacian"]]))
        kernel = np.hstack(
            [np.vstack([tokens, 0 * tokens]), np.pad(pixels, [(0, 0), (0, 0), (0, 1), (0, 1)])]
        )
        x = write("Reshape", write("Conv", x, kernel, np.append(bias, 0 * bias)), (-1, PATCH, rows, columns))
        x = write("Transpose", x, perm=[2, 0, 3, 1])
        change, bend = (write("Slice", x, [start], [start + PATCH], [1]) for start in (0, PATCH))
        roughness = write("Sub", write("ReduceMean", write("Abs", bend), [1, 3]), step["flat"])
        gate = write("Clip", write("Mul", roughness, 1 / (step["rough"] - step["flat"])), 0.0, 1.0)
        size = np.array([rows, columns]) * PATCH
        inner = write("Slice", self._pixels, [OVERLAP] * 2, size + OVERLAP, [1, 2])
        return write("Add", inner, write("Reshape", write("Mul", change, gate), (1, *size)))

    def _mix(self, qkv: str, step: Step) -> str:
        """(window, head, slot, channel); a lone head has no axis, or TensorRT takes an older kernel."""
        write, heads, size = self.write, step["heads"], step["dim"] // step["heads"]
        if heads == 1:
            qkv, axis, part = write("Reshape", qkv, (-1, SLOTS, 3 * size)), 2, size
        else:
            qkv = write("Transpose", write("Reshape", qkv, (-1, SLOTS, 3 * heads, size)), perm=[0, 2, 1, 3])
            axis, part = 1, heads
        q, k, v = (write("Slice", qkv, [i * part], [(i + 1) * part], [axis]) for i in range(3))
        k = write("Transpose", k, perm=[0, 2, 1] if heads == 1 else [0, 1, 3, 2])
        bias = self.weights.position_bias(step)
        scores = write(
            "Add", write("Mul", write("MatMul", q, k), size**-0.5), bias if heads == 1 else bias[None]
        )
        return write("MatMul", write("Softmax", scores), v)

    def _project(self, mixed: str, step: Step) -> str:
        write, dim = self.write, step["dim"]
        name = f"{step['name']}.proj"
        if step["heads"] > 1:
            mixed = write("Reshape", write("Transpose", mixed, perm=[0, 2, 1, 3]), (1, -1, dim))
            return self._linear(self._gather(mixed, step["slots"]), name)
        # A product for each window reads attention's result where it lies, and so saves a copy.
        layer, windows = self.weights.linear(name), len(self._tables[step["tokens"]]) // SLOTS
        x = self._apply(mixed, layer._replace(weight=np.broadcast_to(layer.weight, (windows, dim, dim))))
        return self._gather(write("Reshape", x, (1, -1, dim)), step["slots"])


def _over_blocks(weight: np.ndarray) -> np.ndarray:
    """A kernel of 8 x 8 pixels with a stride of 4, as one of 2 x 2 blocks of 16 channels."""
    return weight.reshape(-1, 2, PATCH, 2, PATCH).transpose(0, 2, 4, 1, 3).reshape(-1, PATCH**2, 2, 2)
