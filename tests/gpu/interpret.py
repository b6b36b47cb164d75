"""`python -m tests.gpu.interpret ENGINE IN.npy OUT.npy` runs a .fused engine in Triton's interpreter.

It is a process of its own because Triton chooses between compiling and interpreting when it is imported.
"""

import functools
import os
import struct
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from edge import Denoiser
from edge.engines.fused import FusedEngine
from edge.engines.manifest import read_engine
from edge.engines.program import Kernel
from tests.gpu.driver import Machine


def main(engine, frame, clean):
    os.environ["TRITON_INTERPRET"] = "1"
    import triton.language as tl
    from triton.runtime import interpreter

    from edge.builders.fused.compiler import function_for

    # It patches the language anew for every call of a helper, which is nine tenths of its time.
    patch = functools.cache(interpreter._patch_lang)
    interpreter._patch_lang = lambda function: patch(function) and SimpleNamespace(restore=lambda: None)
    file = read_engine(Path(engine))
    kernels = {
        file.parts[f"{name}.cubin"]: Kernel(*fields)
        for name, fields in file.manifest.program["kernels"].items()
    }

    def pointer(address, kind):
        return tl.tensor(interpreter.TensorHandle(np.array([address], np.uint64), kind), kind)

    def execute(cubin, grid, threads, shared_bytes, block, memory):
        entry, types, constants, _ = kernels[cubin]
        values = struct.unpack_from("".join("i" if kind == "i32" else "P" for kind in types), block)
        typed = zip(values, types, strict=True)
        arguments = [
            value if kind == "i32" else pointer(value, tl.str_to_ty(kind, None)) for value, kind in typed
        ]
        with np.errstate(all="ignore"):  # mirrored slots may read anything
            function_for(entry)[grid](*arguments, **constants)

    sys.modules.update(Machine(file.manifest.sm, execute=execute).modules)
    FusedEngine._check = lambda *_: None  # the compiled code's tests run it
    with Denoiser(engine) as denoiser:
        np.save(clean, denoiser(np.load(frame)))


if __name__ == "__main__":
    main(*sys.argv[1:])
