"""The choice of an engine by its file's suffix."""

from pathlib import Path

from edge.engines import Engine
from firmware_bridge.errors import UserError


def open_engine(path: Path, runtime: str | None, threads: int, float_reference: bool) -> Engine:
    suffix = path.suffix.lower()
    if suffix == ".onnx":
        from edge.engines.cpu import CpuEngine

        return CpuEngine(path, runtime, threads, float_reference)
    if float_reference:
        raise UserError(f"{path} holds no float model. Give the .onnx model that it was built from.")
    if suffix == ".plan":
        from edge.engines.plan import PlanEngine

        return PlanEngine(path)
    if suffix == ".fused":
        from edge.engines.fused import FusedEngine

        return FusedEngine(path)
    raise UserError(
        f"{path} is not an .onnx model, nor a .plan or .fused engine. "
        "luswin-quantize turns a checkpoint into a model, and edge-build a model into an engine."
    )
