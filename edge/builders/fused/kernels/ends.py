"""From pixels to tokens and back. Pixels may lie in uncached host memory, so each is touched once."""

# Triton gives annotations a meaning of its own.
# mypy: allow-untyped-defs, allow-incomplete-defs, disable-error-code="annotation-unchecked"
import triton
import triton.language as tl

from edge.builders.fused.kernels.instructions import ROUNDER
from edge.builders.fused.kernels.tiles import (
    accumulate,
    channels,
    empty_sum,
    finish,
    linear,
    load_tile,
    look_up,
    slots,
    spread,
    store_tile,
)


@triton.jit
def border(
    frame, image, rows, columns, alines, across,
    WHITE: tl.constexpr, CENTRE: tl.constexpr, WARPS: tl.constexpr,
):  # fmt: skip
    """Four rows of `image`: the frame with its mirrored border, as centred floats, `across` tokens wide."""
    pitch = 4 * (across + 1)
    column = tl.minimum(tl.program_id(1) * 128 + tl.arange(0, 128), pitch - 1)
    source = tl.load(columns + column)
    for step in tl.static_range(4):
        row = 4 * tl.program_id(0) + step
        pixels = tl.load(frame + tl.load(rows + row) * alines + source).to(tl.float32)
        tl.store(image + row * pitch + column, pixels * (1 / WHITE) - CENTRE)


@triton.jit
def embed(image, target, weights, floats, count, across, DIM: tl.constexpr, WARPS: tl.constexpr):
    token, row, column = _place(count, across, WARPS)
    x = linear(_patch(image, row, column, across, WARPS), weights, floats, 0, DIM)
    store_tile(channels(target, token, DIM, DIM), x, None)


@triton.jit
def head(
    source, image, clean, health, ring, weights, floats, laplacian, count, across,
    DIM: tl.constexpr, WHITE: tl.constexpr, CENTRE: tl.constexpr,
    FLAT: tl.constexpr, ROUGH: tl.constexpr, WARPS: tl.constexpr,
):  # fmt: skip
    """The 16 pixels of 64 tokens. `clean` has whole patches; `health` stays finite while they are."""
    _, row, column = _place(count, across, WARPS)
    patch, empty = _patch(image, row, column, across, WARPS), empty_sum(weights, WARPS, 64, 16)
    roughness = tl.sum(tl.abs(accumulate(empty, patch, laplacian)), 2, keep_dims=True) * (1 / 16)
    gate = tl.clamp((roughness - FLAT) * (1 / (ROUGH - FLAT)), 0.0, 1.0)
    total = accumulate(empty, patch, weights)
    for tap in tl.static_range(9):
        near = look_up(ring + ((row + tap // 3) * (across + 2) + column) + tap % 3)
        x = load_tile(channels(source, near, DIM, DIM), WARPS)
        total = accumulate(total, x, weights + (64 + tap * DIM) * 16)
    lane, pair, place = spread(2, 2)
    own = image + ((4 * row + lane + 2) * (across + 1) + column) * 4 + (2 + 2 * pair + place)
    pixels = load_tile(own, WARPS) + finish(total, floats, 64) * gate + CENTRE

    spoiled = tl.sum(pixels * 0.0, 2)  # checked before the clip, which would turn NaN into black
    tl.store(health + tl.zeros(spoiled.shape, tl.int32), spoiled, spoiled != 0)
    pixels = tl.clamp(pixels, 0.0, 1.0)
    if WHITE > 1:
        pixels = tl.fma(pixels, WHITE * 1.0, ROUNDER).to(tl.int32, bitcast=True)
    lane, _, place = spread(1, 4)
    store_tile(clean + ((4 * row + lane) * across + column) * 4 + place, pixels, None)


@triton.jit
def _place(count, across, WARPS: tl.constexpr):
    """Slots past the end repeat the last token, and write the same numbers to the same place."""
    token = tl.minimum(tl.program_id(0) * 64 + slots(WARPS), count - 1)
    row = (token.to(tl.uint32) // across.to(tl.uint32)).to(tl.int32)
    return token, row, token - row * across


@triton.jit
def _patch(image, row, column, across, WARPS: tl.constexpr):
    """The 8 x 8 pixels around each token, by quarters."""
    lane, quarter, place = spread(4, 4)
    left = image + ((4 * (row + quarter // 2) + lane) * (across + 1) + column) * 4
    return load_tile(left + (quarter % 2 * 4 + place), WARPS).to(tl.float16)
