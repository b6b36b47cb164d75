"""The body of LUSwin. Tokens are FP16 between kernels. A slot that only mirrors token n is listed as ~n."""

# Triton gives annotations a meaning of its own.
# mypy: allow-untyped-defs, allow-incomplete-defs, disable-error-code="annotation-unchecked"
import triton
import triton.language as tl

from edge.builders.fused.kernels.instructions import tanh
from edge.builders.fused.kernels.tiles import (
    accumulate,
    channels,
    empty_sum,
    finish,
    linear,
    load_floats,
    load_tile,
    look_up,
    normalise,
    operand,
    slots,
    store_tile,
    to_tile,
    to_window,
)


@triton.jit
def layer(
    source, target, table,
    qkv, qkv_floats, positions, proj, proj_floats, fc1, fc1_floats, fc2, fc2_floats, gains,
    DIM: tl.constexpr, HEAD: tl.constexpr, HIDDEN: tl.constexpr, GELU: tl.constexpr,
    WARPS: tl.constexpr, UNROLL: tl.constexpr,
):  # fmt: skip
    """A whole Swin layer for one window. Other windows mirror its tokens, so `target` is not `source`."""
    WIDE: tl.constexpr = DIM // WARPS >= 32  # then the residual waits in memory, to spare registers
    entry = look_up(table + tl.program_id(0) * 64 + slots(WARPS))
    source, target = channels(source, _token(entry), DIM, DIM), channels(target, _token(entry), DIM, DIM)
    x = load_tile(source, WARPS).to(tl.float32)

    normed = operand(normalise(x, tl.load(gains)), qkv)
    total = empty_sum(proj, WARPS, DIM, DIM)
    for block in tl.range(DIM // 32, loop_unroll_factor=UNROLL):
        k = linear(normed, qkv, qkv_floats, 3 * block + 1, 32)
        v = linear(normed, qkv, qkv_floats, 3 * block + 2, 32)
        q = linear(normed, qkv, qkv_floats, 3 * block, 32)
        mixed = _attend(q, k, v, positions + block * (32 // HEAD * 4096), HEAD)
        total = accumulate(total, operand(mixed, proj), proj + block * (32 * DIM))
    if WIDE:
        x = _reload(source, WARPS)
    x += finish(total, proj_floats, DIM)
    if WIDE:
        store_tile(target, x, entry >= 0)

    normed = operand(normalise(x, tl.load(gains + 1)), fc1)
    total = empty_sum(fc2, WARPS, HIDDEN, DIM)
    for block in tl.range(HIDDEN // 32, loop_unroll_factor=2 * UNROLL):
        hidden = linear(normed, fc1, fc1_floats, block, 32)
        hidden = _gelu(hidden, tl.load(gains + 2)) if GELU else tl.maximum(hidden, 0.0)
        total = accumulate(total, operand(hidden, fc2), fc2 + block * (32 * DIM))
    if WIDE:
        x = _reload(target, WARPS)  # a mirrored slot may get anything here, and drops it
    store_tile(target, x + finish(total, fc2_floats, HIDDEN), entry >= 0)


@triton.jit
def merge(
    source, target, table, weights, floats, gains,
    DIM: tl.constexpr, BLOCK: tl.constexpr, WARPS: tl.constexpr, UNROLL: tl.constexpr,
):  # fmt: skip
    """`BLOCK` channels of 64 coarse tokens."""
    coarse, block = tl.program_id(0) * 64 + slots(WARPS), tl.program_id(1)
    total = empty_sum(weights, WARPS, 4 * DIM, BLOCK)
    for part in tl.range(4, loop_unroll_factor=UNROLL):
        x = load_tile(channels(source, _token(look_up(table + 4 * coarse + part)), DIM, DIM), WARPS)
        total = accumulate(total, _scaled(x, gains, weights), weights + (4 * block + part) * (DIM * BLOCK))
    x = finish(total, floats + block * (2 * BLOCK), 4 * DIM)
    store_tile(channels(target + block * BLOCK, coarse, 2 * DIM, BLOCK), x, None)


@triton.jit
def expand(
    source, target, table, weights, floats, norm, gains,
    DIM: tl.constexpr, WARPS: tl.constexpr, UNROLL: tl.constexpr,
):  # fmt: skip
    """Adds the four fine tokens of 64 coarse ones to the skip connection, which `target` holds."""
    coarse = tl.program_id(0) * 64 + slots(WARPS)
    x = _scaled(load_tile(channels(source, coarse, 2 * DIM, 2 * DIM), WARPS), gains, weights)
    for part in tl.range(4, loop_unroll_factor=UNROLL):
        entry = look_up(table + 4 * coarse + part)
        fine = channels(target, _token(entry), DIM, DIM)
        y = normalise(linear(x, weights, floats, part, DIM), 1.0)
        y = tl.fma(y, load_floats(norm, y), load_floats(norm + DIM, y))
        store_tile(fine, y + load_tile(fine, WARPS).to(tl.float32), entry >= 0)


@triton.jit
def _token(entry):
    return entry ^ (entry >> 31)


@triton.jit
def _reload(pointers, WARPS: tl.constexpr):
    tl.debug_barrier()  # also keeps the compiler from holding on to an earlier load
    return load_tile(pointers, WARPS).to(tl.float32)


@triton.jit
def _scaled(x, gains, weights):
    if weights.dtype.element_ty == tl.int8:
        return operand(x.to(tl.float32) * tl.load(gains), weights)
    else:
        return x


@triton.jit
def _attend(q, k, v, positions, HEAD: tl.constexpr):
    """The heads in 32 channels. Queries and position biases come scaled for a softmax in base 2.

    Keys and values are all that a layer passes through shared memory, 4 KB a block. The scores' sum starts
    from the position bias, which saves adding it.
    """
    WARPS: tl.constexpr = q.shape[0]
    q, k, v = to_window(q.to(tl.float16)), to_window(k.to(tl.float16)).T, to_window(v.to(tl.float16))
    mixed = tl.zeros((64, 32), tl.float32)
    for head in tl.static_range(32 // HEAD):
        own = tl.arange(0, 32)[None, :] // HEAD == head
        first = positions + head * 4096 + tl.arange(0, 128 * WARPS)[None, :]
        bias = tl.load(first + tl.arange(0, 32 // WARPS)[:, None] * (128 * WARPS))
        bias = bias.reshape(8, 4, 8, 4, 2, 2).permute(1, 4, 2, 0, 3, 5).reshape(64, 64)
        scores = tl.dot(q if HEAD == 32 else tl.where(own, q, 0.0), k, bias)
        shares = tl.exp2(scores - tl.max(scores, 1, keep_dims=True)).to(tl.float16)
        # A product with ones sums each row in 4 instructions, not 40; rsqrt needs no range checks.
        root = tl.rsqrt(tl.dot(shares, tl.full((64, 8), 1, tl.float16)))
        result = (tl.dot(shares, v).reshape(64, 4, 8) * (root * root)[:, None, :]).reshape(64, 32)
        mixed = result if head == 0 else tl.where(own, result, mixed)
    return to_tile(mixed, WARPS)


@triton.jit
def _gelu(x, gain):
    half = x * (0.5 * gain)
    return half * tanh(x * (0.7978845608 + 0.0356774081 * x * x)) + half
