"""All geometry as index tables, computed from the frame's size so that one export serves every size.

Tokens lie in a flat, row-major list. Borders are mirrored, so nothing is padded, rolled or masked.
"""

import torch
from torch import Tensor

from edge.graph.weights import OVERLAP, PATCH

WINDOW = 8  # tokens on a window's side
SHIFTS = (0, WINDOW // 2)


def cover(size: int, tile: int) -> int:
    return (size + tile - 1) // tile


def _divmod(index: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """For indices that are not negative. The exporter rejects % by a size, and makes // eight nodes."""
    quotient = torch.div(index, size, rounding_mode="trunc")
    return quotient, index - quotient * size


def mirrored(size: int, before: int, count: int, device: torch.device) -> Tensor:
    """`count` indices that start `before` an axis of `size`, and bounce between its ends."""
    _, index = _divmod(torch.arange(count, device=device) + (2 * size - 1) * before, 2 * size)
    return torch.minimum(index, 2 * size - 1 - index)


def tiling(rows: int, columns: int, tile: int, shift: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Square tiles over a grid of tokens: the token in each slot, and the slot of each token."""
    down, across = cover(rows + shift, tile), cover(columns + shift, tile)
    row = mirrored(rows, shift, down * tile, device).view(-1, 1, tile, 1)
    column = mirrored(columns, shift, across * tile, device).view(1, -1, 1, tile)
    tile_y, y = _divmod(torch.arange(shift, rows + shift, device=device), tile)
    tile_x, x = _divmod(torch.arange(shift, columns + shift, device=device), tile)
    slot_y, slot_x = (tile_y * across * tile + y) * tile, tile_x * tile**2 + x
    return (row * columns + column).flatten(), (slot_y[:, None] + slot_x).flatten()


def tables(depth: int, alines: int, levels: int, device: torch.device) -> dict[str, Tensor]:
    rows, columns = cover(depth, PATCH), cover(alines, PATCH)
    ring = mirrored(rows, 1, rows + 2, device)[:, None] * columns + mirrored(columns, 1, columns + 2, device)
    found = {
        "pixel_rows": mirrored(depth, OVERLAP, rows * PATCH + 2 * OVERLAP, device),
        "pixel_columns": mirrored(alines, OVERLAP, columns * PATCH + 2 * OVERLAP, device),
        "ring": ring,  # the token grid with one more on every side
    }
    for level in range(levels):
        for shift in SHIFTS:
            name = f"window{level}_{shift}"
            found[f"{name}.tokens"], found[f"{name}.slots"] = tiling(rows, columns, WINDOW, shift, device)
        if level < levels - 1:
            found[f"merge{level}.tokens"], found[f"merge{level}.slots"] = tiling(rows, columns, 2, 0, device)
            rows, columns = cover(rows, 2), cover(columns, 2)
    return found


def relative_positions() -> Tensor:
    """For each pair of a window's tokens, the row of the position-bias table."""
    slot = torch.arange(WINDOW**2)
    dy, dx = slot[:, None] // WINDOW - slot // WINDOW, slot[:, None] % WINDOW - slot % WINDOW
    return (dy + WINDOW - 1) * (2 * WINDOW - 1) + dx + WINDOW - 1
