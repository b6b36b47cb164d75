"""What a compiled kernel executes, read from its disassembly. Triton brings the disassembler."""

import re
import subprocess
import tempfile
from collections import Counter
from typing import NamedTuple

import triton


class Code(NamedTuple):
    instructions: list[tuple[int, str, str]]  # address, opcode, operands
    registers: int
    spilled_bytes: int  # of each thread

    def executed(self, trips: list[int]) -> Counter[str]:
        """How often a warp issues each opcode, if its loops, in order, make so many trips."""
        jumps = ((int(to.split()[-1], 16), at) for at, op, to in self.instructions if op == "BRA")
        loops = [(start, end) for start, end in jumps if start < end]
        counts: Counter[str] = Counter()
        for at, op, _ in self.instructions:
            inside = (count for (start, end), count in zip(loops, trips, strict=False) if start <= at <= end)
            counts[op] += next(inside, 1)
        del counts["NOP"]
        return counts


def disassemble(cubin: bytes) -> Code:
    with tempfile.NamedTemporaryFile() as file:
        file.write(cubin)
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-sass", "-res-usage", file.name]
        text = subprocess.check_output(command, text=True)
    lines = re.findall(r"^\s+/\*(\w{4,})\*/\s+(?:@\S+\s+)?([\w.]+)(.*?);", text, re.M)
    registers, stack = re.findall(r"REG:(\d+) STACK:(\d+)", text)[0]
    return Code([(int(at, 16), op, operands) for at, op, operands in lines], int(registers), int(stack))
