"""`ScanInfo` as the attributes of a scan file or a recording."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.source import ScanInfo

FORMAT = 1
MODEL_ID = "model_id"  # the attribute that says what made `denoised`


def read_info(file: h5py.File) -> ScanInfo:
    def attribute(name: str, convert: Any) -> Any:
        try:
            return convert(np.ravel(file.attrs[name]).tolist())
        except UnicodeError:
            raise UserError(
                f"The {name} in {file.filename} is not UTF-8 text. Write it again as that."
            ) from None
        except (TypeError, ValueError):
            value = file.attrs[name]
            raise UserError(
                f"{file.filename} has an unusable attribute, {name} = {value}. Correct it."
            ) from None

    if "format" in file.attrs and attribute("format", _number) > FORMAT:
        raise UserError(f"{file.filename} was written by a newer release. Upgrade luswin-edge to read it.")
    names = [name for name in asdict(ScanInfo()) if name in file.attrs]
    return ScanInfo(**{name: attribute(name, CONVERTERS.get(name, _text)) for name in names})


def holds_result(file: h5py.File) -> bool:
    """True for what edge-denoise and probe-send write."""
    return "denoised" in file and MODEL_ID in file.attrs and "recording_format" not in file.attrs


def is_result_scan(path: Path) -> bool:
    try:
        with h5py.File(path, "r") as file:
            return holds_result(file)
    except OSError:
        return False  # damaged, which whoever reads it will say


def _text(values: list) -> str:
    (value,) = values or [""]
    return (value if isinstance(value, bytes) else str(value).encode()).decode().strip()


def _number(values: list) -> float:
    return float(_text(values))


def _count(values: list) -> int:
    return int(_number(values))


def _pair(values: list) -> tuple[float, float]:
    first, second = map(float, values)
    return first, second


def _flag(values: list) -> bool:
    return ("false", "0", "0.0", "true", "1", "1.0").index(_text(values).lower()) >= 3


CONVERTERS = {
    "window_db": _pair,
    "pixel_um": _pair,
    "profiled": _flag,
    "simulated": _flag,
    "frame_um": _number,
    "grain": _number,
    "compound": _count,
    "merged": _count,
}


def write_info(file: h5py.File, info: ScanInfo) -> None:
    for name, text in (("subject", info.subject), ("site", info.site)):
        try:
            text.encode()
        except UnicodeError:
            raise UserError(
                f"The {name} {text} is not UTF-8 text. Set the terminal to UTF-8, or use plain letters."
            ) from None
    file.attrs["format"] = FORMAT
    file.attrs.update({name: value for name, value in asdict(info).items() if value is not None})
