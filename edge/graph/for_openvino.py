"""LUSwin in the form that OpenVINO runs fastest.

Its convolutions keep channels last, so the transposes around them cost nothing.
"""

import numpy as np
from onnx import ModelProto, numpy_helper

from edge.graph.edit import copy_of
from edge.graph.luswin import LUSwinGraph
from edge.graph.weights import LARGEST_WEIGHT, OVERLAP, PATCH, SLOTS, UNSIGNED_ZERO, Linear, Step, Weights

STRIDES = [PATCH, PATCH]
CHANNELS_FIRST, CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


class OpenVinoGraph(LUSwinGraph):
    def embed(self, frames: str, step: Step) -> str:
        write = self.write
        self._pixels = write("Unsqueeze", self._bordered(frames, step), [1])
        kernel = self.weights["ends.stem.weight"] * step["gain"]
        bias = self.weights["ends.stem.bias"] + _centring(kernel, step)
        x = write("Transpose", write("Conv", self._pixels, kernel, bias, strides=STRIDES), perm=CHANNELS_LAST)
        return write("Reshape", x, (1, -1, step["dim"]))

    def attend(self, windows: str, step: Step) -> str:
        """A product each for queries, keys and values, since splitting one result would copy it."""
        write, name, dim, heads = self.write, step["name"], step["dim"], step["heads"]
        qkv, size = self.weights.linear(f"{name}.qkv"), dim // heads

        def part(index: int, order: list[int], gain: float = 1) -> str:
            weight, bias, scale = (
                array if array is None else array[..., index * dim : (index + 1) * dim] * np.float32(gain)
                for array in (qkv.weight, qkv.bias, qkv.weight_scale)
            )
            assert weight is not None
            x = self._apply(windows, Linear(weight, bias, qkv.input_scale, scale))
            return write("Transpose", write("Reshape", x, (-1, SLOTS, heads, size)), perm=order)

        heads_first = [0, 2, 1, 3]
        scores = write("MatMul", part(0, heads_first, size**-0.5), part(1, [0, 2, 3, 1]))
        shares = write("Softmax", write("Add", scores, self.weights.position_bias(step)[None]))
        mixed = write("Transpose", write("MatMul", shares, part(2, heads_first)), perm=heads_first)
        return self._linear(
            self._gather(write("Reshape", mixed, (1, -1, dim)), step["slots"]), f"{name}.proj"
        )

    def head(self, x: str, step: Step) -> str:
        write, weights, ring = self.write, self.weights, self._tables[step["ring"]]
        grid = write("Reshape", self._gather(x, step["ring"]), (1, *ring.shape, -1))
        kernel, bias = (
            weights[f"ends.head_tokens.{part}"] / step["gain"] ** 2 for part in ("weight", "bias")
        )
        pixel_kernel = weights["ends.head_pixels.weight"]
        bias = bias + _centring(pixel_kernel, step)
        from_tokens = write("Conv", write("Transpose", grid, perm=CHANNELS_FIRST), kernel, bias)
        change = write("Add", from_tokens, write("Conv", self._pixels, pixel_kernel, strides=STRIDES))
        change = write("Transpose", write("Mul", change, self._gate(step)), perm=CHANNELS_LAST)
        rows, columns = ring.shape[0] - 2, ring.shape[1] - 2
        change = write(
            "Transpose", write("Reshape", change, (rows, columns, PATCH, PATCH)), perm=[0, 2, 1, 3]
        )
        size = np.array([rows, columns]) * PATCH
        inner = write("Slice", self._pixels, [OVERLAP] * 2, size + OVERLAP, [2, 3])
        return write("Add", write("Reshape", inner, (1, *size)), write("Reshape", change, (1, *size)))

    def _gate(self, step: Step) -> str:
        """The mean over a patch is a convolution too, which keeps the layout."""
        write, count, span = self.write, PATCH**2, step["rough"] - step["flat"]
        bends = write("Abs", write("Conv", self._pixels, self.weights["ends.laplacian"], strides=STRIDES))
        mean = np.full((count, count, 1, 1), 1 / count / span)
        return write("Clip", write("Conv", bends, mean, np.full(count, -step["flat"] / span)), 0.0, 1.0)

    def _apply(self, x: str, layer: Linear) -> str:
        """As a convolution, whose INT8 kernels are several times faster than MatMul's at these sizes."""
        write = self.write
        inputs, outputs = layer.weight.shape
        row = write("Reshape", self._rounded(x, layer.input_scale, 0), (1, 1, -1, inputs))
        kernel = self._rounded(layer.weight.T[:, :, None, None], layer.weight_scale, 0)
        bias = [] if layer.bias is None else [layer.bias]
        x = write("Conv", write("Transpose", row, perm=CHANNELS_FIRST), kernel, *bias)
        return write("Reshape", write("Transpose", x, perm=CHANNELS_LAST), (1, -1, outputs))


def with_narrow_weights(model: ModelProto) -> ModelProto:
    """Release 0.1 quantized weights to all 8 bits, whose sums OpenVINO saturates on x86 without VNNI."""
    model, weights = copy_of(model), Weights(model)
    for tensor in model.graph.initializer:
        if tensor.name.endswith(".weight_scale"):
            scale, weight = weights[tensor.name], weights[tensor.name.removesuffix("_scale")]
            if np.abs(weight).max() > (LARGEST_WEIGHT + 1) * scale.max():
                tensor.CopyFrom(numpy_helper.from_array(2 * scale, tensor.name))
    return model


def with_unsigned_inputs(model: ModelProto) -> ModelProto:
    """Left to do this itself, OpenVINO gets it wrong after a Concat."""
    model = copy_of(model)
    for tensor in model.graph.initializer:
        if tensor.name.endswith(".input_zero"):
            tensor.CopyFrom(numpy_helper.from_array(UNSIGNED_ZERO, tensor.name))
    return model


def _centring(kernel: np.ndarray, step: Step) -> np.ndarray:
    """The bias that stands for taking the centre off every pixel."""
    return -step["centre"] * kernel.sum((1, 2, 3))
