"""A fused engine's launches, and the values that their names take at one frame size."""

from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto

from edge.graph.shape import index_tables
from edge.graph.weights import PATCH, SLOTS, Step
from firmware_bridge.frames import Shape

BORDER_COLUMNS = 128  # that one block of the border kernel fills


class Kernel(NamedTuple):
    entry: str
    types: list[str]  # Triton's, of its arguments
    constants: dict[str, Any]
    shared_bytes: int


class Launch(NamedTuple):
    kernel: str
    arguments: list[str]  # names of weights, ports, and what `MemoryPlan` holds
    grid: list[str | int]


class MemoryPlan(NamedTuple):
    tables: dict[str, np.ndarray]
    buffers: dict[str, int]  # bytes
    numbers: dict[str, int]
    clean_shape: Shape


def lay_out(geometry: ModelProto, steps: list[Step], shape: Shape) -> MemoryPlan:
    found = index_tables(geometry, steps, shape)
    ends = steps[-1]
    tables = {key: found[ends[key]] for key in ("rows", "columns", "ring")}
    down, across = (side - 2 for side in tables["ring"].shape)
    numbers = {"alines": shape[1], "across": across, "count": down * across}
    numbers["blocks"] = _cover(down * across, SLOTS)
    numbers["border.down"] = down + 1
    numbers["border.across"] = _cover(len(tables["columns"]), BORDER_COLUMNS)
    buffers = {f"tokens{ends['dim']}": _token_bytes(down * across, ends["dim"])}
    for step in steps[1:-1]:
        name = step["tokens"]
        tokens = found[name]
        slots = found[step["slots"]]
        block = SLOTS if step["kind"] == "layer" else 4 * SLOTS
        # A slot that only mirrors token n, or only fills the last block, holds ~n and is never written back.
        entries = np.where(slots[tokens] == np.arange(len(tokens)), tokens, ~tokens)
        tables[name] = np.pad(entries, (0, -len(entries) % block), constant_values=~0)
        numbers[f"{name}.blocks"] = len(tables[name]) // block
        if step["kind"] == "merge":
            buffers[f"tokens{2 * step['dim']}"] = _token_bytes(len(tokens) // 4, 2 * step["dim"])
    buffers["spare"] = max(buffers.values())
    buffers["image"] = 4 * len(tables["rows"]) * len(tables["columns"])
    tables = {name: np.ascontiguousarray(table, np.int32) for name, table in tables.items()}
    return MemoryPlan(tables, buffers, numbers, (PATCH * down, PATCH * across))


def _token_bytes(count: int, dim: int) -> int:
    """FP16, in whole blocks."""
    return 2 * dim * SLOTS * _cover(count, SLOTS)


def _cover(count: int, block: int) -> int:
    return -(-count // block)
