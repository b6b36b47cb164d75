"""A scanner's values to frames and back."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from firmware_bridge.console import note
from firmware_bridge.errors import UserError
from firmware_bridge.frames import (
    FLOAT_LIMITS,
    check_frame,
    check_shape,
    from_unit,
    full_scale,
    store_unit,
    to_unit,
)

Span = tuple[float, float]
DB_PER_DECADE = {"intensity": 10, "amplitude": 20}
VALUES = ("log", "db", *DB_PER_DECADE)
_model_window_db: ContextVar[Sequence[float] | None] = ContextVar("model_window_db", default=None)


class Undeclared(UserError):
    """Something that only a scanner profile can settle. Each choice is the lines for one reading."""

    def __init__(self, cause: str, *choices: str) -> None:
        self.cause, self.choices = cause, choices
        lines = "\nor:\n".join(map(indented, choices))
        super().__init__(f"{cause} Say so in a scanner profile (--profile scanner.toml):\n{lines}")

    def __reduce__(self) -> tuple:  # so that it survives the trip from a worker process
        return Undeclared, (self.cause, *self.choices)


def indented(lines: str) -> str:
    return "    " + lines.replace("\n", "\n    ")


@dataclass
class Clipping:
    """How many pixels fell outside the declared black and white."""

    below: int = 0
    above: int = 0
    total: int = 0

    def __str__(self) -> str:
        below, above = (f"{100 * count / self.total:.3g}%" for count in (self.below, self.above))
        return f"{below} of the pixels lie below the profile's black and {above} above its white"

    def add(self, other: "Clipping") -> None:
        self.below += other.below
        self.above += other.above
        self.total += other.total

    @property
    def misses_picture(self) -> bool:
        return self.above > 0.5 * self.total or self.below > 0.99 * self.total

    def check(self, name: object = "the frames") -> None:
        if self.misses_picture:
            raise UserError(
                f"In {name}, {self}. Correct window_db or range; probe-import --inspect drafts them."
            )

    def report(self) -> None:
        if self.below or self.above:
            note(f"{self}; they were clipped.")


@dataclass(frozen=True)
class Scale:
    values: str | None = None  # one of VALUES; None is "log", but undeclared
    window_db: Span | None = None  # the dB values of black and white
    range: Span | None = None  # the stored values of black and white, for "log"
    bits: int | None = None  # short for range = (0, 2**bits - 1), and nothing may lie outside it
    clipping: Clipping = field(default_factory=Clipping, compare=False, repr=False)

    @property
    def converts(self) -> bool:
        return bool(self.range or self.bits) or self.values not in (None, "log")

    @property
    def declared(self) -> bool:
        return self.converts or self.values is not None

    def frame_dtype(self, stored: DTypeLike) -> np.dtype:
        return np.dtype(np.uint16) if self.converts else np.dtype(stored).newbyteorder("=")

    def apply(self, pixels: np.ndarray, name: str = "The frame") -> np.ndarray:
        """A frame from (depth, A-line) pixels as the scanner gives them."""
        check_shape(pixels.shape)
        if not self.converts:
            try:
                check_frame(pixels, name)
            except UserError:
                refuse_non_numbers(pixels, name)
                raise undeclared_scale(pixels, name) from None
            return pixels.astype(self.frame_dtype(pixels.dtype), copy=False)
        refuse_non_numbers(pixels, name)
        if pixels.dtype.kind == "c" and self.values != "amplitude":
            raise undeclared_scale(pixels, name)
        black, white = self.span
        levels = _levels(pixels, self.values)
        cut = _clipping(levels, self.span)
        if self.bits and (cut.below or cut.above):
            raise UserError(
                f"{name} holds values from {pixels.min()} to {pixels.max()}, which do not fit "
                f"bits = {self.bits}. Correct bits or byte_order in the profile."
            )
        self.clipping.add(cut)
        unit = np.subtract(levels, black, dtype=np.float32)
        unit /= np.float32(white - black)
        frame = np.empty_like(pixels, np.uint16)
        store_unit(unit, frame)
        return frame

    def restore(self, frame: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        """The inverse of `apply`, into a real `dtype`."""
        dtype = np.dtype(dtype)
        if not self.converts:
            return frame if frame.dtype == dtype else from_unit(to_unit(frame), dtype)
        black, white = self.span
        levels = np.multiply(
            frame, (white - black) / full_scale(frame.dtype), dtype=np.result_type(dtype, "f4")
        )
        levels += black
        if self.values in DB_PER_DECADE:
            levels *= math.log(10) / DB_PER_DECADE[self.values]
            np.exp(levels, out=levels)
        if dtype.kind != "f":
            np.rint(levels, out=levels).clip(np.iinfo(dtype.str).min, np.iinfo(dtype.str).max, out=levels)
        return levels.astype(dtype, copy=False)

    @property
    def span(self) -> Span:
        """Black and white, where it `converts`."""
        span = (0, 2**self.bits - 1) if self.bits else self.range or self.window_db
        assert span is not None  # `Profile` refuses dB and linear values without a window
        return span


def _clipping(levels: np.ndarray, span: Sequence[float]) -> Clipping:
    black, white = span
    return Clipping(int(np.count_nonzero(levels < black)), int(np.count_nonzero(levels > white)), levels.size)


def decibels(pixels: np.ndarray, values: str) -> np.ndarray:
    linear = np.abs(pixels) if pixels.dtype.kind == "c" else np.maximum(pixels, 0)
    with np.errstate(divide="ignore"):
        return DB_PER_DECADE[values] * np.log10(linear, dtype=np.result_type(linear.dtype, np.float32))


def check_window(window_db: Sequence[float] | None, model_window_db: Sequence[float] | None) -> None:
    """Refuse frames on another dB window than the one that a model was trained on."""
    if window_db is None or model_window_db is None or np.allclose(window_db, model_window_db, atol=0.01):
        return
    raise UserError(
        "The frames' window is {:g} to {:g} dB, but the model was trained on {:g} to {:g} dB. ".format(
            *window_db, *model_window_db
        )
        + "Import or send them with window_db = [{:g}, {:g}] in the profile, ".format(*model_window_db)
        + "or fine-tune a model on this window (luswin-train --init)."
    )


def undeclared_scale(pixels: np.ndarray, name: str) -> Undeclared:
    """Asks what the values are, with the likeliest reading first."""
    if pixels.dtype.kind == "c":
        return Undeclared(
            f"{name} holds a complex field, which needs a dB window.", window_lines(pixels, "amplitude")
        )
    finite = pixels[np.isfinite(pixels)].astype(np.float64)
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    readings = ["db"] if 2 < high - low < 300 else []
    if low >= 0:
        readings = [*DB_PER_DECADE, *readings] if has_bright_tail(finite) else [*readings, *DB_PER_DECADE]
    readings = [values for values in readings if _fitting_model_window(pixels, values)] or readings
    choices = [window_lines(pixels, values) for values in readings]
    if pixels.dtype == np.int8:
        grey = "range = [-128, 127]"
    elif pixels.dtype.kind == "f" and low >= 0 and high <= FLOAT_LIMITS[1]:
        grey = 'values = "log"'
    elif low >= 0 and high < 2**16:
        grey = f"range = [0, {2 ** max(8, int(high).bit_length()) - 1}]"
    else:
        grey = f"range = [{np.floor(low):.0f}, {max(np.ceil(high), np.floor(low) + 1):.0f}]"
    whole = pixels.dtype != np.int8 and not (finite % 1).any() and not has_bright_tail(finite)
    choices.insert(0 if whole else len(choices), f"{grey}  # log intensity, from black to white")
    return Undeclared(
        f"{name} holds {pixels.dtype.name} values from {low:.4g} to {high:.4g}, which may be dB, linear "
        "or grey levels. Frames are log intensity that fills uint8, uint16 or floats in 0..1.",
        *choices,
    )


def has_bright_tail(pixels: np.ndarray, ratio: float = 0.15) -> bool:
    """Linear intensity has a long bright tail; a log picture has none."""
    lit = pixels[pixels > 0]
    return bool(lit.size and np.median(lit) < ratio * lit.max())


def window_of(levels_db: np.ndarray) -> Span:
    """Whole dB values that hold all but the darkest nulls of the speckle."""
    finite = levels_db[np.isfinite(levels_db)].astype(np.float64)
    low, high = np.percentile(finite, (0.5, 100)) if finite.size else (0, 0)
    return math.floor(low), math.floor(high) + 1


@contextmanager
def suggesting_window(model_window_db: Sequence[float] | None) -> Iterator[None]:
    """Profiles that are suggested inside this block take a model's window, as it refuses any other."""
    token = _model_window_db.set(model_window_db)
    try:
        yield
    finally:
        _model_window_db.reset(token)


def window_lines(pixels: np.ndarray, values: str) -> str:
    black, white = _fitting_model_window(pixels, values) or window_of(_levels(pixels, values))
    return f'values = "{values}"\nwindow_db = [{black:g}, {white:g}]'


def _fitting_model_window(pixels: np.ndarray, values: str) -> Sequence[float] | None:
    window = _model_window_db.get()
    return window if window and not _clipping(_levels(pixels, values), window).misses_picture else None


def _levels(pixels: np.ndarray, values: str | None) -> np.ndarray:
    return decibels(pixels, values) if values in DB_PER_DECADE else pixels


def refuse_non_numbers(pixels: np.ndarray, name: str) -> None:
    """Minus infinity passes: it is the dB value of zero."""
    if pixels.dtype.kind in "fc" and not np.isfinite(pixels).all():
        check_frame(np.where(pixels == -np.inf, 0, np.where(np.isfinite(pixels), 0, np.abs(pixels))), name)
