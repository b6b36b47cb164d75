"""From a model's steps to kernel calls and packed weights. The names are those of `engines.program`."""

import math
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from edge.builders.fused.packing import input_gain, pack_floats, pack_linear, pack_positions, pixel_order
from edge.graph.weights import PATCH, Linear, Step, Weights
from firmware_bridge.errors import UserError
from firmware_bridge.frames import full_scale

WIDTHS, HEAD_SIZES = (32, 64, 128, 256, 512), (16, 32)
TYPES = {"int8": "i8", "uint8": "u8", "uint16": "u16", "float16": "fp16", "float32": "fp32"}
MERGE_BLOCK = 64  # output channels of one block


class Call(NamedTuple):
    kernel: str  # calls under one name share their compiled code
    entry: str
    arguments: dict[str, str]  # each one's name, and its type for Triton
    constants: dict[str, Any]
    grid: list[str | int]


def check_supported(steps: list[Step], name: str) -> None:
    if not steps or not _kernels_fit(steps):
        raise UserError(
            f"A .fused engine takes LUSwin only (c32b3, c32-fast, c32, b3 or c64), and {name} is none of "
            "those. Build a .plan from it, which takes any model, or run the .onnx file as it is."
        )


def _kernels_fit(steps: list[Step]) -> bool:
    layers = [step for step in steps if step["kind"] == "layer"]
    widths = {step["dim"] * (2 if step["kind"] == "merge" else 1) for step in steps}
    forms = {(layer["dim"], layer["heads"], layer["activation"]) for layer in layers}
    blocks = [list(run) for kind, run in groupby(steps, lambda step: step["kind"]) if kind == "layer"]
    return (
        widths <= set(WIDTHS)
        and all(dim // heads in HEAD_SIZES for dim, heads, _ in forms)
        and len(forms) == len({layer["dim"] for layer in layers})  # a level's layers share one kernel
        # Layers write to the spare buffer and back, and a skip connection must end up in its level's own.
        and all(len(block) % 2 == 0 for block in blocks)
    )


class Planner:
    """A method for each kind of step. `arrays` collects the weights that the calls name."""

    def __init__(self, weights: Weights, steps: list[Step]) -> None:
        self._weights, self._steps = weights, steps
        self.arrays: dict[str, np.ndarray] = {}
        self._tokens = f"tokens{steps[0]['dim']}"  # the buffer that the last call filled
        self._body = [
            self._embed(steps[0]),
            *(getattr(self, f"_{step['kind']}")(step) for step in steps[1:-1]),
        ]
        self._head_weights = self._pack_head(steps[-1])

    def calls(self, dtype: np.dtype) -> list[Call]:
        ends, pixels, white = self._steps[-1], f"*{TYPES[dtype.name]}", full_scale(dtype)
        border = {
            "frame": pixels,
            "image": "*fp32",
            "rows": "*i32",
            "columns": "*i32",
            "alines": "i32",
            "across": "i32",
        }
        head = {self._tokens: "*fp16", "image": "*fp32", "clean": pixels, "health": "*fp32", "ring": "*i32"}
        head |= self._head_weights | {"count": "i32", "across": "i32"}
        scale = {"WHITE": white, "CENTRE": ends["centre"]}
        gate = {"DIM": ends["dim"], "FLAT": ends["flat"], "ROUGH": ends["rough"]}
        grid: list[str | int] = ["border.down", "border.across"]
        return [
            Call(f"border_{dtype}", "border", border, scale, grid),
            *self._body,
            Call(f"head_{dtype}", "head", head, scale | gate, ["blocks"]),
        ]

    def _embed(self, step: Step) -> Call:
        weight = _over_patch(self._weights["ends.stem.weight"]) * step["gain"]
        stem = pack_linear(Linear(weight, self._weights["ends.stem.bias"], None, None), step["dim"])
        arguments = {"image": "*fp32", self._tokens: "*fp16", **self._store("stem", *stem)}
        return Call(
            "embed", "embed", arguments | {"count": "i32", "across": "i32"}, {"DIM": step["dim"]}, ["blocks"]
        )

    def _layer(self, step: Step) -> Call:
        name, dim, size = step["name"], step["dim"], step["dim"] // step["heads"]
        qkv, proj, fc1, fc2 = (
            self._weights.linear(f"{name}.{part}") for part in ("qkv", "proj", "fc1", "fc2")
        )
        gelu, log2e = step["activation"] == "gelu", math.log2(math.e)
        # Every 32 channels get their queries, keys and values in turn, each scaled for its next use: the
        # attention's scale, the softmax's base and the next product's INT8 step then cost no instruction.
        order = np.arange(3 * dim).reshape(3, -1, 32).transpose(1, 0, 2).ravel()
        gain = np.repeat([log2e * size**-0.5, 1, input_gain(proj)], dim)[order]
        qkv = Linear(*(part if part is None or part.ndim == 0 else part[..., order] for part in qkv))  # type: ignore[arg-type]
        arrays = self._store(
            name,
            *pack_linear(qkv, 32, gain),
            pack_positions(self._weights.position_bias(step) * log2e),
            *pack_linear(proj, dim),
            *pack_linear(fc1, 32, 1 if gelu else input_gain(fc2)),
            *pack_linear(fc2, dim),
            _gains(qkv, fc1, fc2),
        )
        constants = {"DIM": dim, "HEAD": size, "HIDDEN": len(fc2.weight), "GELU": gelu}
        return self._call(step, f"tokens{dim}" if self._tokens == "spare" else "spare", arrays, constants)

    def _merge(self, step: Step) -> Call:
        linear, dim = self._weights.linear(f"{step['name']}.linear"), step["dim"]
        arrays = self._store(step["name"], *pack_linear(linear, MERGE_BLOCK), _gains(linear))
        return self._call(
            step, f"tokens{2 * dim}", arrays, {"DIM": dim, "BLOCK": MERGE_BLOCK}, 2 * dim // MERGE_BLOCK
        )

    def _expand(self, step: Step) -> Call:
        name, dim = step["name"], step["dim"]
        linear = self._weights.linear(f"{name}.linear")
        norm = pack_floats(np.stack([self._weights[f"{name}.norm.{part}"] for part in ("weight", "bias")]))
        arrays = self._store(name, *pack_linear(linear, dim), norm, _gains(linear))
        return self._call(step, f"tokens{dim}", arrays, {"DIM": dim})

    def _pack_head(self, step: Step) -> dict[str, str]:
        """One product of the 64 pixels and the 9 tokens around a patch."""
        tokens, bias = (
            self._weights[f"ends.head_tokens.{part}"] / step["gain"] ** 2 for part in ("weight", "bias")
        )
        from_tokens = tokens.transpose(2, 3, 1, 0).reshape(-1, PATCH**2)
        weight = np.concatenate([_over_patch(self._weights["ends.head_pixels.weight"]), from_tokens])
        head = Linear(pixel_order(weight), pixel_order(bias), None, None)
        laplacian = Linear(_over_patch(self._weights["ends.laplacian"]), None, None, None)
        return self._store("head", *pack_linear(head, PATCH**2), pack_linear(laplacian, PATCH**2).weights)

    def _call(
        self, step: Step, target: str, arrays: dict[str, str], constants: dict[str, Any], *grid: int
    ) -> Call:
        arguments = {self._tokens: "*fp16", target: "*fp16", step["tokens"]: "*i32", **arrays}
        self._tokens = target
        return Call(
            f"{step['kind']}{step['dim']}",
            step["kind"],
            arguments,
            constants,
            [f"{step['tokens']}.blocks", *grid],
        )

    def _store(self, step: str, *arrays: np.ndarray) -> dict[str, str]:
        named = {f"{step}.array{index}": array for index, array in enumerate(arrays)}
        self.arrays |= named
        return {name: f"*{TYPES[array.dtype.name]}" for name, array in named.items()}


def _gains(*layers: Linear) -> np.ndarray:
    return np.array([input_gain(layer) for layer in layers], np.float32)


def _over_patch(kernel: np.ndarray) -> np.ndarray:
    """A kernel of 8 x 8 pixels as (in, out), by quarters."""
    return pixel_order(
        kernel.reshape(-1, 2, PATCH, 2, PATCH).transpose(0, 1, 3, 2, 4).reshape(len(kernel), -1)
    ).T
