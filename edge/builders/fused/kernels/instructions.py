"""All the inline assembly. The interpreter cannot run any, so it gets the same arithmetic in Triton."""

# Triton gives annotations a meaning of its own.
# mypy: allow-untyped-defs, allow-incomplete-defs, disable-error-code="annotation-unchecked"
import triton
import triton.language as tl

from edge.builders.fused import packing
from edge.graph.weights import INT8_RANGE

INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)
ROUNDER = tl.constexpr(packing.ROUNDER)
INT8_LOW = tl.constexpr(float(INT8_RANGE[0]))
INT8_HIGH = tl.constexpr(float(INT8_RANGE[1]))
# cvt.pack puts its first source in byte 1, its second in byte 0, and the third's low half above them.
PACK_INT8 = tl.constexpr("""{
    .reg .s32 a, b, c, d, high;
    cvt.rni.s32.f32 a, $1; cvt.rni.s32.f32 b, $2; cvt.rni.s32.f32 c, $3; cvt.rni.s32.f32 d, $4;
    cvt.pack.sat.s8.s32.b32 high, d, c, 0;
    cvt.pack.sat.s8.s32.b32 $0, b, a, high;
}""")


@triton.jit
def to_int8(x):
    """Rounds half to even and saturates, as QuantizeLinear does.

    The assembler makes one instruction of this for every two numbers, and folds a ReLU before it in too.
    """
    if INTERPRETED:
        return (tl.clamp(x, INT8_LOW, INT8_HIGH) + ROUNDER - ROUNDER).to(tl.int8)
    else:
        return tl.inline_asm_elementwise(PACK_INT8, "=r,r,r,r,r", [x], tl.int8, True, 4)


@triton.jit
def tanh(x):
    if INTERPRETED:
        return 2 * tl.sigmoid(2 * x) - 1
    else:
        return tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=r,r", [x], tl.float32, True, 1)
