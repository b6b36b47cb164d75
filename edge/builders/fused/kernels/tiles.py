"""Loads, stores and products on tiles of 64 tokens, (warp, token, channel).

A tensor core wants lane 4g + t of a warp to hold tokens g and g + 8, and channels 8j + 2t + e. Triton deals a
load out as 16 bytes to a lane. So tokens and weights lie in memory in the order that makes the two agree (see
`packing`), and the reshapes below only rename registers. They are right in any layout, and free in this one.
"""

# Triton gives annotations a meaning of its own.
# mypy: allow-untyped-defs, allow-incomplete-defs, disable-error-code="annotation-unchecked"
import triton
import triton.language as tl

from edge.builders.fused import packing
from edge.builders.fused.kernels.instructions import to_int8

ROUNDER_BITS = tl.constexpr(packing.ROUNDER_BITS)
SHORT_SUM = tl.constexpr(packing.SHORT_SUM)


@triton.jit
def slots(WARPS: tl.constexpr):
    """0 to 63, as the second axis of a load. Warps take turns at 16 slots each."""
    row = tl.arange(0, 64)[None, :, None, None]
    turn, warp = row // (8 * WARPS), row // 8 % WARPS
    return turn // 2 * (16 * WARPS) + warp * 16 + turn % 2 * 8 + row % 8


@triton.jit
def spread(GROUPS: tl.constexpr, WIDTH: tl.constexpr):
    """The other three axes of a load: lane t, a group of channels, and the place in the lane's vector."""
    lane = tl.arange(0, 4)[:, None, None, None]
    return lane, tl.arange(0, GROUPS)[None, None, :, None], tl.arange(0, WIDTH)[None, None, None, :]


@triton.jit
def look_up(pointers):
    """A table entry for each slot, read by every lane that needs it."""
    return tl.load(tl.max_contiguous(pointers.broadcast_to(4, 64, 1, 1), [1, 1, 1, 1]))


@triton.jit
def channels(pointer, token, STRIDE: tl.constexpr, DIM: tl.constexpr):
    """The addresses of `DIM` channels of each token."""
    lane, group, place = spread(DIM // 32, 8)
    return pointer + lane * 8 + token.to(tl.int64) * STRIDE + (group * 32 + place)


@triton.jit
def stream(pointer, WARPS: tl.constexpr, COUNT: tl.constexpr):
    """The same `COUNT` numbers for every warp, 16 bytes to a lane: (warp, read, number)."""
    READ: tl.constexpr = 32 * 128 // pointer.dtype.element_ty.primitive_bitwidth
    pointers = pointer + tl.arange(0, READ)[None, None, :] + tl.arange(0, COUNT // READ)[None, :, None] * READ
    return tl.load(pointers.broadcast_to(WARPS, COUNT // READ, READ))


@triton.jit
def load_tile(pointers, WARPS: tl.constexpr):
    GROUPS: tl.constexpr = pointers.shape[2]
    WIDTH: tl.constexpr = pointers.shape[3]
    x = tl.load(pointers).reshape(4, 8 // WARPS, WARPS, 8, GROUPS, WIDTH // 2, 2)
    return x.permute(2, 1, 3, 4, 5, 0, 6).reshape(WARPS, 64 // WARPS, GROUPS * 4 * WIDTH)


@triton.jit
def store_tile(pointers, x, mask):
    x = x.to(pointers.dtype.element_ty)
    x = x.reshape(x.shape[0], x.shape[1] // 8, 8, pointers.shape[2], pointers.shape[3] // 2, 4, 2)
    tl.store(pointers, x.permute(5, 1, 0, 2, 3, 4, 6).reshape(pointers.shape), mask)


@triton.jit
def to_window(x):
    """A tile as (slot, channel)."""
    return x.reshape(x.shape[0], x.shape[1] // 16, 16, x.shape[2]).permute(1, 0, 2, 3).reshape(64, x.shape[2])


@triton.jit
def to_tile(x, WARPS: tl.constexpr):
    DIM: tl.constexpr = x.shape[1]
    return x.reshape(4 // WARPS, WARPS, 16, DIM).permute(1, 0, 2, 3).reshape(WARPS, 64 // WARPS, DIM)


@triton.jit
def load_floats(pointer, like):
    """A number for each channel of a tile."""
    WARPS: tl.constexpr = like.shape[0]
    DIM: tl.constexpr = like.shape[2]
    lane, group, place = spread(DIM // 16, 4)
    x = tl.load((pointer + lane * 4 + (group * 16 + place)).broadcast_to(4, WARPS * 8, DIM // 16, 4))
    x = x.reshape(4, WARPS * 8, DIM // 8, 2).permute(1, 2, 0, 3).reshape(WARPS, 1, 8, DIM)
    return x.broadcast_to(WARPS, 8 // WARPS, 8, DIM).reshape(like.shape)


@triton.jit
def operand(x, weights):
    """Ready to multiply by these weights. For INT8 ones, `x` is in steps of the layer's input scale."""
    if weights.dtype.element_ty == tl.int8:
        fours = x.reshape(x.shape[0], x.shape[1], x.shape[2] // 16, 2, 4, 2).permute(0, 1, 2, 4, 3, 5)
        return to_int8(fours.reshape(x.shape))
    else:
        return x.to(tl.float16)


@triton.jit
def empty_sum(weights, WARPS: tl.constexpr, INNER: tl.constexpr, DIM: tl.constexpr):
    if weights.dtype.element_ty == tl.int8:
        return tl.full((WARPS, 64 // WARPS, DIM), ROUNDER_BITS if INNER <= SHORT_SUM else 0, tl.int32)
    else:
        return tl.zeros((WARPS, 64 // WARPS, DIM), tl.float32)


@triton.jit
def accumulate(total, x, weights):
    """Every warp reads the weights straight into its registers, so that none waits for another."""
    WARPS: tl.constexpr = x.shape[0]
    INNER: tl.constexpr = x.shape[2]
    DIM: tl.constexpr = total.shape[2]
    w = stream(weights, WARPS, INNER * DIM)
    if x.dtype == tl.int8:
        w = w.reshape(WARPS, INNER // 32, DIM // 16, 8, 4, 2, 2, 4).permute(0, 1, 6, 4, 7, 2, 5, 3)
    else:
        w = w.reshape(WARPS, INNER // 32, DIM // 8, 8, 4, 4, 2).permute(0, 1, 5, 4, 6, 2, 3)
    return tl.dot(x, w.reshape(WARPS, INNER, DIM), total, out_dtype=total.dtype)


@triton.jit
def finish(total, floats, INNER: tl.constexpr):
    """A sum as float32. `floats` are its biases, then its scales."""
    bias = load_floats(floats, total)
    if total.dtype == tl.int32:
        scale = load_floats(floats + total.shape[2], total)
        return tl.fma(total.to(tl.float32, bitcast=INNER <= SHORT_SUM), scale, bias)
    else:
        return total + bias


@triton.jit
def linear(x, weights, floats, block, DIM: tl.constexpr):
    """Output channels `block * DIM` onwards of a linear layer."""
    INNER: tl.constexpr = x.shape[2]
    total = accumulate(empty_sum(weights, x.shape[0], INNER, DIM), x, weights + block * (INNER * DIM))
    return finish(total, floats + block * (2 * DIM), INNER)


@triton.jit
def normalise(x, gain):
    mean = tl.sum(x, 2, keep_dims=True) * (1 / x.shape[2])
    variance = tl.sum(x * x, 2, keep_dims=True) * (1 / x.shape[2]) - mean * mean
    gain *= tl.rsqrt(tl.maximum(variance, 0.0) + 1e-5)
    return tl.fma(x, gain, -mean * gain)
