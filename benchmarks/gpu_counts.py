"""Counts of the GPU engines' work, and the Orin times that they suggest. It needs no GPU and times nothing.

python -m benchmarks.gpu_counts [MODEL]
"""

import argparse
import math
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import onnx

from edge.builders.engine import ORIN, build_engine
from edge.builders.fused.sass import disassemble
from edge.builders.tensorrt.census import count_kernels
from edge.engines.manifest import read_engine
from edge.engines.program import Kernel, Launch, lay_out
from firmware_bridge.frames import PROBE_FPS, PROBE_SHAPE

# Multiprocessors, GHz and GB/s, in the top power mode.
ORINS = {"Nano Super": (8, 1.02, 102), "NX Super": (8, 1.17, 102), "AGX 64 GB": (16, 1.3, 205)}
LAUNCH_MS = 0.005  # assumed, from one kernel's end to the next one's first instruction in a graph
PRECISIONS = ("int8", "fp16")


class Cost(NamedTuple):
    kernel: str
    blocks: int
    warps: int
    opcodes: Counter[str]  # of one warp
    registers: int
    spilled_bytes: int
    moved_bytes: int

    @property
    def instructions(self) -> int:
        return self.blocks * self.warps * self.opcodes.total()


def unit_cycles(opcodes: Counter[str]) -> list[float]:
    """How long one warp keeps a multiprocessor's schedulers, tensor cores, special units and L1 path busy."""

    def count(*prefixes: str) -> int:
        return sum(times for op, times in opcodes.items() if op.startswith(prefixes))

    moves = {op: times for op, times in opcodes.items() if op.startswith(("LD", "ST", "SHFL"))}
    words = sum(
        times * (4 if op.endswith((".128", ".4")) else 2 if ".64" in op else 1) for op, times in moves.items()
    )
    return [opcodes.total() / 4, 2 * count("HMMA", "IMMA"), 2 * count("MUFU", "I2F", "F2I."), words]


def costs_of(engine: Path) -> list[Cost]:
    file = read_engine(engine)
    program = file.manifest.program
    layout = lay_out(onnx.load_from_string(file.parts["geometry.onnx"]), file.model.steps, PROBE_SHAPE)
    sizes = {name: len(file.parts[name]) for name in program["weights"]} | layout.buffers
    sizes |= {name: table.nbytes for name, table in layout.tables.items()}
    sizes |= dict.fromkeys(("frame", "clean"), math.prod(PROBE_SHAPE))
    costs = []
    for name, arguments, grid in (Launch(*fields) for fields in program["launches"]["uint8"]):
        kernel, code = Kernel(*program["kernels"][name]), disassemble(file.parts[f"{name}.cubin"])
        blocks = math.prod(layout.numbers.get(side, side) for side in grid)
        sizes["spare"] = sizes.get(f"tokens{kernel.constants.get('DIM')}", 0)  # the part in use
        moved = sum(sizes.get(argument, 0) for argument in arguments)
        opcodes = code.executed(loop_trips(kernel))
        check_products(kernel, opcodes)
        costs.append(
            Cost(name, blocks, kernel.constants["WARPS"], opcodes, code.registers, code.spilled_bytes, moved)
        )
    return costs


def loop_trips(kernel: Kernel) -> list[int]:
    constants = kernel.constants
    turns = [constants["DIM"] // 32, constants["HIDDEN"] // 64] if kernel.entry == "layer" else [4]
    return [trips for count in turns if (trips := count // constants.get("UNROLL", count)) > 1]


def check_products(kernel: Kernel, opcodes: Counter[str]) -> None:
    """The assembler may unroll a loop itself. A layer's products show whether the trips were still right."""
    if kernel.entry == "layer":
        dim, hidden, head, warps = (kernel.constants[key] for key in ("DIM", "HIDDEN", "HEAD", "WARPS"))
        linear = (4 * dim + 2 * hidden) * dim // (256 if "*i8" in kernel.types else 128)
        assert sum(n for op, n in opcodes.items() if "MMA" in op) * warps == 4 * (linear + 36 * dim // head)


def project(costs: list[Cost], multiprocessors: int, ghz: float, gb_a_second: float) -> tuple[float, float]:
    """Milliseconds if the busiest unit alone set the pace, and if nothing overlapped or stayed in cache."""
    floor = serial = 0.0
    for cost in costs:
        warps = math.ceil(cost.blocks / multiprocessors) * cost.warps
        times = [warps * cycles / ghz / 1e6 for cycles in unit_cycles(cost.opcodes)]
        floor += max(times)
        serial += sum(times) + cost.moved_bytes / gb_a_second / 1e6 + LAUNCH_MS
    return floor, serial


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="shipped")
    model, costs, graphs = parser.parse_args().model, {}, {}
    with tempfile.TemporaryDirectory() as folder:
        engine, graph = Path(folder, "engine.fused"), Path(folder, "graph.onnx")
        for precision in PRECISIONS:
            for output in (engine, graph):
                build_engine(model, output, [PROBE_SHAPE], precision, ORIN)
            costs[precision], graphs[precision] = costs_of(engine), count_kernels(graph.read_bytes())

    header(
        "Kernel",
        "Launches",
        "Warps a block",
        "INT8: instructions, thousands",
        "registers",
        "spilled bytes",
        "FP16: instructions, thousands",
        "registers",
        "spilled bytes",
    )
    for name in dict.fromkeys(cost.kernel for cost in costs["int8"]):
        cells = []
        for precision in PRECISIONS:
            own = [cost for cost in costs[precision] if cost.kernel == name]
            cells += [
                round(sum(cost.instructions for cost in own) / 1e3),
                own[0].registers,
                own[0].spilled_bytes,
            ]
        row(name, len(own), own[0].warps, *cells)
    totals = [round(sum(cost.instructions for cost in costs[precision]) / 1e3) for precision in PRECISIONS]
    row("frame", len(costs["int8"]), "", totals[0], "", "", totals[1], "", "")
    print(f"\nMemory touched: {sum(cost.moved_bytes for cost in costs['int8']) / 1e6:.1f} MB a frame")

    header(
        "Orin (projected)",
        "INT8 floor, ms",
        "INT8 projection, ms",
        "FP16 floor, ms",
        "FP16 projection, ms",
        "Frame time over INT8 projection",
    )
    for name, orin in ORINS.items():
        times = [ms for precision in PRECISIONS for ms in project(costs[precision], *orin)]
        row(name, *(f"{ms:.2f}" for ms in times), f"{1000 / PROBE_FPS / times[1]:.1f}x")

    header("TensorRT graph", "Kernels", "MB a frame", "Matrix kernels", "of those INT8", "Fused attentions")
    for precision, counts in graphs.items():
        row(precision.upper(), counts.kernels, f"{counts.megabytes:.1f}", *counts[2:])


if __name__ == "__main__":
    main()
