"""Why a GPU library does not load, and the cure: for the engines, the doctor and the installer alike."""

import shutil
import sysconfig
from pathlib import Path

from edge import jetson
from edge.cart.places import INSTALL

DLA_COMPILER = "nvidia-l4t-dla-compiler"  # a Jetson's TensorRT links to it, but does not bring it
OLDEST_TENSORRT = 10
TOO_OLD = "cannot build or run our plans, which need 10.3 (JetPack 6.1) or later. Use a .fused engine."


def is_too_old(tensorrt_version: str) -> bool:
    return int(tensorrt_version.partition(".")[0]) < OLDEST_TENSORRT


def lacks_dla_compiler(complaint: str) -> bool:
    return "nvdla" in complaint  # the library is absent, or too old for a symbol


def cure_for_tensorrt(complaint: str) -> str:
    if lacks_dla_compiler(complaint):
        return f"sudo apt install {DLA_COMPILER} && sudo ldconfig"
    return INSTALL if jetson.release() else "pip install tensorrt"


def cure_for_pycuda() -> str:
    return INSTALL if jetson.release() else 'pip install ".[gpu]"'


def advice_for_pycuda(complaint: str) -> str:
    if "libcuda.so" in complaint:
        return "Install NVIDIA's driver."
    return f"{missing_for_pycuda()} Run: {cure_for_pycuda()}".strip()


def missing_for_pycuda() -> str:
    """A sentence on what pip lacks to compile pycuda; empty if nothing, or if the installer brings it."""
    found = {
        "the CUDA toolkit's nvcc on PATH": shutil.which("nvcc"),
        "a C++ compiler": shutil.which("c++"),
        "Python's headers": Path(sysconfig.get_path("include"), "Python.h").exists(),
    }
    missing = [tool for tool, present in found.items() if not present]
    if not missing or jetson.release():
        return ""
    return f"pip compiles pycuda, and for that it first needs {' and '.join(missing)}."
