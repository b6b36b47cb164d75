"""The libraries, the GPU and the board."""

import os
import platform
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from edge import gpu_setup, jetson, ort
from edge.cart.record import load_record
from edge.doctor.capacity import Load, disk, links
from edge.doctor.finding import Finding, consult
from edge.doctor.service import installation, service

# Each runs in a process of its own, since a broken library or driver can crash the one that loads it.
TRY_MODEL = """
import edge, numpy
with edge.Denoiser() as denoiser:
    denoiser(numpy.zeros((64, 64), numpy.uint8))
print(f"{denoiser.model.id} runs with {denoiser.engine_name} on {denoiser.device}")
"""
TRY_CART = """
import aiohttp, h5py, numpy, zmq
assert zmq.has("curve"), "this libzmq has no CURVE"
print(", ".join(f"{library.__name__} {library.__version__}" for library in (numpy, zmq, h5py, aiohttp)))
"""
TRY_GPU = """
from edge.engines.cuda import open_gpu
print(open_gpu().name)
"""
TRY_TENSORRT = "import tensorrt; print(tensorrt.__version__)"
TRY_TRITON = "import triton; print(triton.__version__)"


def examine(load: Load, interface: str | None, recordings: Path | None) -> Iterator[Finding]:
    yield Finding(
        "ok", "Machine", f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    )
    yield _try("Libraries", TRY_CART, "FAIL", "pip install .")
    yield model()
    yield from board()
    if jetson.release() or shutil.which("nvidia-smi"):
        yield gpu()
        yield tensorrt()
        yield _optional(
            _try("Triton", TRY_TRITON, "warn", 'pip install ".[fused]"'), "building .fused engines"
        )
    else:
        yield Finding("none", "GPU", "no NVIDIA driver; .onnx models run on the CPU")
    yield from installation()
    yield from service()
    yield from links(load, interface)
    if recordings:
        yield disk(recordings, load)


def next_command(findings: list[Finding], load: Load) -> str:
    cures = [f.cure for verdict in ("FAIL", "warn") for f in findings if f.verdict == verdict and f.cure]
    if cures:
        return cures[0]
    has = {finding.topic for finding in findings if finding.verdict == "ok"}
    if "Service" in has:
        return "probe-send simulator  (after --bind, with --to ADDRESS --keys FOLDER)"
    if has >= {"GPU", "TensorRT"}:
        return "edge-build shipped -o luswin_int8.plan --frame {}x{}".format(*load.shape)
    if has >= {"GPU", "Triton"}:
        return "edge-build shipped -o luswin_int8.fused"
    return "edge-run --demo --view"


def model() -> Finding:
    if not ort.would_abort():
        return _try("Model", TRY_MODEL, "FAIL", "pip install .")
    record = load_record()
    if record and record.installed and record.choices.engine != "cpu":
        return Finding("none", "Model", f"{ort.OFFLINE_CORES}; the installed engine does not")
    return Finding("FAIL", "Model", ort.OFFLINE_CORES, ort.cure_for_offline_cores())


def board() -> Iterator[Finding]:
    if not jetson.release():
        return
    yield Finding("ok", "Jetson", f"{jetson.board()}, Jetson Linux {jetson.release()}")
    mode = jetson.power_mode()
    top = jetson.top_power_mode()
    if not (mode and top):
        yield Finding("warn", "Power", "nvpmodel did not tell the power mode", "sudo nvpmodel -q")
    elif mode.rank < top.rank:
        detail = f"mode {mode.name}, but this board offers {top.name}"
        yield Finding("warn", "Power", detail, f"{top.command} && sudo jetson_clocks")
    else:
        yield Finding("ok", "Power", f"mode {mode.name}, the highest on this board")


def gpu() -> Finding:
    worked, said = _last_line(TRY_GPU)
    reason = said.removeprefix("edge.engines.cuda.NoGpu: ")
    if worked:
        return Finding("ok", "GPU", said)
    reason, _, cure = reason.partition(" Run: ")
    return Finding("warn", "GPU", reason, cure)


def tensorrt() -> Finding:
    worked, said = _last_line(TRY_TENSORRT)
    if not worked:
        return _optional(
            Finding("warn", "TensorRT", said, gpu_setup.cure_for_tensorrt(said)), ".plan engines"
        )
    if gpu_setup.is_too_old(said):
        return Finding("none", "TensorRT", f"{said} {gpu_setup.TOO_OLD}")
    return Finding("ok", "TensorRT", said)


def _last_line(code: str) -> tuple[bool, str]:
    worked, output = consult(sys.executable, "-c", code)
    return worked, output.rpartition("\n")[2]


def _try(topic: str, code: str, otherwise: Literal["warn", "FAIL"], cure: str) -> Finding:
    worked, said = _last_line(code)
    return Finding("ok", topic, said) if worked else Finding(otherwise, topic, said, cure)


def _optional(finding: Finding, purpose: str) -> Finding:
    if f"No module named '{finding.topic.lower()}'" in finding.detail:
        return Finding("none", finding.topic, f"not installed; needed only for {purpose}", finding.cure)
    return finding
