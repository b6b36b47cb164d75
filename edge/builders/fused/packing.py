"""A linear layer's numbers, in the order in which the fused kernels read them (see `kernels.tiles`)."""

from typing import NamedTuple

import numpy as np

from edge.graph.weights import Linear, round_weights

# A float of this size has its units in its lowest bits. An INT8 sum that starts from those bits needs no
# conversion, as long as it stays below 2**22, which sums of SHORT_SUM products do. One
# multiply-add then scales it and adds its bias, from which the rounder has been taken.
ROUNDER = 1.5 * 2**23
ROUNDER_BITS = int(np.float32(ROUNDER).view(np.int32))
SHORT_SUM = 256


class Packed(NamedTuple):
    weights: np.ndarray
    floats: np.ndarray  # for each block of outputs: its biases, then its scales


def input_gain(layer: Linear) -> float:
    """What the kernel must multiply the layer's input by."""
    return 1.0 if layer.input_scale is None else 1 / float(layer.input_scale)


def pack_linear(layer: Linear, block: int, gain: np.ndarray | float = 1.0) -> Packed:
    """For a kernel that makes `block` outputs at a time, and wants them times `gain`."""
    inner, outputs = layer.weight.shape
    bias = np.zeros(outputs) if layer.bias is None else layer.bias.astype(np.float64) * gain
    if layer.input_scale is None or layer.weight_scale is None:
        weight, scale = (layer.weight * gain).astype(np.float16), np.ones(outputs)
    else:
        weight = round_weights(layer.weight, layer.weight_scale)
        scale = (layer.weight_scale.astype(np.float64) * layer.input_scale * gain).astype(np.float32)
        bias = bias - scale.astype(np.float64) * (ROUNDER if inner <= SHORT_SUM else 0)
    tiles = 2 // weight.itemsize  # of 8 outputs, in a lane's 16 bytes
    parts = weight.reshape(inner // 32, 4, 4, 2, outputs // block, block // (8 * tiles), tiles, 8)
    floats = np.stack([bias.reshape(-1, block), scale.reshape(-1, block)], 1)
    return Packed(parts.transpose(4, 0, 5, 7, 2, 6, 1, 3).ravel(), pack_floats(floats))


def pack_floats(floats: np.ndarray) -> np.ndarray:
    return floats.reshape(-1, 2, 4, 2).transpose(0, 2, 1, 3).astype(np.float32).ravel()


def pack_positions(bias: np.ndarray) -> np.ndarray:
    """(head, query, key), as the scores lie in registers."""
    return bias.reshape(-1, 4, 2, 8, 8, 4, 2).transpose(0, 4, 1, 3, 5, 2, 6).astype(np.float32).ravel()


def pixel_order(patches: np.ndarray) -> np.ndarray:
    """The last axis, patches of 4 x 4 pixels, as channels of a tile: a lane holds a row of each."""
    return patches.reshape(-1, 4, 2, 2).transpose(0, 2, 1, 3).reshape(patches.shape)
