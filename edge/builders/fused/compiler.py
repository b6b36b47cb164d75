"""Triton's compiler, ahead of time: it needs no GPU."""

from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from edge.builders.fused.kernels import ends, swin
from edge.builders.fused.launches import Call
from edge.engines.program import Kernel


def settings_for(call: Call, sm: int) -> list[dict[str, int]]:
    """The launch settings worth timing. The first serves where there is no GPU to time them on.

    Two warps to a block read the weights half as often as four, but need twice the registers and leave a
    large GPU idle. Loops cost moves and hide less latency than unrolled code, but fit the instruction cache.
    """
    if call.entry == "border":
        return [{"WARPS": 1}, {"WARPS": 4}]
    dim = call.constants["DIM"]
    warps = [4] if dim > 64 else [2, 4] if sm == 87 and dim == 32 else [4, 2]
    if call.entry in ("embed", "head"):
        return [{"WARPS": count} for count in warps]
    whole = dim // 32 if call.entry == "layer" else 4
    unrolls = [1] if dim > 128 else [1, whole] if dim == 128 else dict.fromkeys((whole, 1))
    return [{"WARPS": count, "UNROLL": unroll} for unroll in unrolls for count in warps]


def function_for(entry: str) -> Any:
    return getattr(ends, entry, None) or getattr(swin, entry)


def compile_call(call: Call, settings: dict[str, int], sm: int) -> tuple[Kernel, bytes]:
    function, types, constants = (
        function_for(call.entry),
        list(call.arguments.values()),
        call.constants | settings,
    )
    signature = dict(zip(function.arg_names, types + ["constexpr"] * len(constants), strict=True))
    aligned = {(index,): [["tt.divisibility", 16]] for index, kind in enumerate(types) if kind[0] == "*"}
    # Every GPU gets SM 8.0's matrix instructions, which the order of the weights is made for.
    options = {"num_warps": settings["WARPS"], "num_stages": 1, "arch": "sm80"}
    compiled = triton.compile(
        ASTSource(function, signature, constants, aligned), GPUTarget("cuda", sm, 32), options
    )
    made = compiled.metadata
    assert not (made.global_scratch_size or made.profile_scratch_size), "the engine passes no scratch memory"
    assert made.num_warps == settings["WARPS"]
    return Kernel(made.name, types, constants, made.shared), compiled.asm["cubin"]
