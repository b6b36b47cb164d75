"""Where a model may be written."""

from collections.abc import Iterable
from pathlib import Path

from firmware_bridge.errors import UserError
from firmware_bridge.output import OutputKind, check_replaceable


def _is_our_model(path: Path) -> bool:
    from edge.graph.edit import load_model

    return bool(load_model(path)[1].variant)


MODEL_KIND = OutputKind("model", _is_our_model)


def check_model_output(path: Path, inputs: Iterable[str | Path | None], replace: bool) -> None:
    if path.suffix.lower() != ".onnx":
        raise UserError(f"A model's name ends in .onnx, and {path} does not. edge-build makes engines.")
    check_replaceable(path, MODEL_KIND, inputs, replace)
