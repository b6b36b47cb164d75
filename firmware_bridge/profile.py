"""The scanner profile: what a lab's files and pixels mean, where they do not say so themselves."""

import difflib
import json
import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from firmware_bridge.errors import UserError
from firmware_bridge.scale import VALUES, Scale, Span

FORMAT = 1
AXES = ("repeat", "frame", "depth", "aline")
REPEAT_ORDERS = ("volume", "consecutive")
RAW_TYPES = (
    "uint8",
    "int8",
    "uint16",
    "int16",
    "uint32",
    "int32",
    "float32",
    "float64",
    "complex64",
    "complex128",
)


@dataclass(frozen=True)
class Profile(Scale):
    pixel_um: Span | None = None  # (depth, A-line)
    dataset: str | None = None  # which array, in a file of several
    axes: tuple[str, ...] | None = None  # in the order of the array's shape
    repeats: int | None = None
    repeat_order: str | None = None
    # Headerless files
    dtype: str | None = None
    byte_order: str | None = None
    depth: int | None = None
    alines: int | None = None
    header_bytes: int = 0

    def __post_init__(self) -> None:
        if self.values not in (None, "log"):
            if self.window_db is None:
                raise UserError(
                    f'values = "{self.values}" needs window_db = [black, white]. '
                    "probe-import --inspect drafts one."
                )
            if self.range or self.bits:
                raise UserError(
                    f'range and bits describe log values. Drop them, or values = "{self.values}".'
                )
        if self.range and self.bits:
            raise UserError("range and bits both set black and white. Keep one.")

    def settings(self) -> dict[str, Any]:
        """What it declares."""
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.compare}
        return {key: value for key, value in values.items() if value}


def load_profile(path: str | Path | None) -> Profile | None:
    if path is None:
        return None
    try:
        return parse_profile(Path(path).read_text("utf-8-sig"))
    except FileNotFoundError:
        raise UserError(f"There is no profile at {path}. probe-import --inspect drafts one.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def parse_profile(text: str) -> Profile:
    return Profile(**parse_settings(text))


def parse_settings(text: str) -> dict[str, Any]:
    import tomli

    try:
        table = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        raise UserError(
            f'This is not valid TOML: {error}. Lines look like values = "db" and window_db = [30, 70.5].'
        ) from None
    if table.pop("format", FORMAT) != FORMAT:
        raise UserError(
            f"This release reads profiles of format = {FORMAT}. Upgrade luswin-edge for newer ones."
        )
    return {key: _setting(key, value) for key, value in table.items()}


def toml_line(key: str, value: object) -> str:
    return f"{key} = {json.dumps(value, ensure_ascii=False)}"


def _setting(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        raise UserError(f"A profile has no sections. Remove the line [{key}].")
    if key not in _RULES:
        close = difflib.get_close_matches(key.lower(), _RULES, 1)
        cure = f"Did you mean {close[0]}?" if close else f"The settings are {', '.join(_RULES)}."
        raise UserError(f"{key!r} is not a setting. {cure}")
    tidy = value if key == "dataset" else _tidy(value)
    holds, wanted = _RULES[key]
    if not holds(tidy):
        raise UserError(f"{key} must be {wanted}, not {value!r}.")
    return tidy


def _tidy(value: Any) -> Any:
    """Forgives "dB", "A-line" and 12.0."""
    if isinstance(value, list):
        return tuple(map(_tidy, value))
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value.strip().lower().replace("a-line", "aline") if isinstance(value, str) else value


Rule = tuple[Callable[[Any], bool], str]


def _one_of(*words: str) -> Rule:
    return words.__contains__, "one of " + ", ".join(f'"{word}"' for word in words)


def _whole(low: int, high: float = math.inf) -> Rule:
    wanted = f"a whole number from {low}" + (f" to {high}" if high < math.inf else " up") + ", without quotes"
    return lambda value: type(value) is int and low <= value <= high, wanted


def _is_pair(value: Any) -> bool:
    return (
        type(value) is tuple
        and len(value) == 2
        and all(type(x) in (int, float) and abs(x) < 1e30 for x in value)
    )


def _is_axes(value: Any) -> bool:
    named = type(value) is tuple and all(axis in AXES for axis in value)
    return named and len(set(value)) == len(value) and {"depth", "aline"} <= set(value)


_SPAN: Rule = (
    lambda value: _is_pair(value) and value[0] < value[1],
    "[black, white], the lower number first",
)
_RULES: dict[str, Rule] = {
    "values": _one_of(*VALUES),
    "window_db": _SPAN,
    "range": _SPAN,
    "bits": _whole(1, 32),
    "pixel_um": (
        lambda value: _is_pair(value) and min(value) > 0,
        "[depth, A-line] in micrometres, above zero",
    ),
    "dataset": (lambda value: type(value) is str, "a name in quotes"),
    "axes": (_is_axes, 'a list of "depth", "aline" and perhaps "frame" and "repeat", each once'),
    "repeats": _whole(1),
    "repeat_order": _one_of(*REPEAT_ORDERS),
    "dtype": _one_of(*RAW_TYPES),
    "byte_order": _one_of("little", "big"),
    "depth": _whole(1),
    "alines": _whole(1),
    "header_bytes": _whole(0),
}
