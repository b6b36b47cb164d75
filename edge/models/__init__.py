"""The models that ship with the package."""

from pathlib import Path

from firmware_bridge.errors import UserError

SHIPPED = Path(__file__).with_name("luswin_int8.onnx")
NAMED = {"shipped": SHIPPED, "shipped-fast": SHIPPED.with_name("luswin_fast_int8.onnx")}


def locate(model: str | Path | None) -> Path:
    """The file that a user's name for a model or an engine stands for."""
    path = SHIPPED if model is None else NAMED.get(str(model), Path(model))
    if not path.is_file():
        names = " or ".join(map(repr, NAMED))
        raise UserError(f"There is no model or engine at {path}. Check the name, or use {names}.")
    return path
