"""From an array as a lab's file holds it to frames: axes, repeats and scale."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.frames import MAX_SIDE, MIN_SIDE, check_shape, full_scale
from firmware_bridge.profile import AXES, Profile, toml_line
from firmware_bridge.readers.arrays import Array, Planes, reading
from firmware_bridge.scale import Scale, Span, Undeclared, looks_linear, undeclared_scale, window_lines
from firmware_bridge.source import FRAMES_FIRST, SIDES, Layout, ScanInfo, Source

FRAMES_LAST = ("depth", "aline", "frame")
MARK = "denoised_by"  # the key under which our outputs name their model
Shapes = dict[str, tuple[int, ...]]


@dataclass
class Stored:
    """What a format's reader finds: the array, and whatever the file says about it."""

    array: Array
    axes: tuple[str, ...] | None = None
    frames_often_last: bool = False
    repeats: int = 1  # consecutive
    in_db: bool = False
    bits: int | None = None
    pixel_um: Span | None = None
    denoised_by: str = ""


class LabFile(Source):
    """Every frame of a file in its stored order, as one repeat. `grouping` says how they repeat."""

    repeat_count = 1

    def __init__(self, path: Path, stored: Stored, profile: Profile | None) -> None:
        self.path, self.resources = path, ExitStack()
        array, declared = stored.array, profile or Profile()
        if array.dtype.kind not in "uifc":
            raise UserError(f"{path} holds {array.dtype} values, not pixels. Save the frames as numbers.")
        axes = stored.axes or choose_axes(path, stored, declared.axes)
        self._planes = Planes(array, axes.index("depth"), axes.index("aline"))
        self.frame_count, self.frame_shape = self._planes.count, self._planes.shape
        check_frames(path, self.frame_count, self.frame_shape)
        self.grouping = _grouping(path, stored, axes, declared)
        self.scale = self._scale(stored, declared)
        self.dtype = self.scale.frame_dtype(array.dtype)
        shape = tuple(array.shape)
        if stored.axes:  # the order inside a vendor's file is none that its users see
            shape, axes = (), FRAMES_FIRST
        self._layout = Layout(shape, axes, array.dtype, self.scale)
        self.info = ScanInfo(
            window_db=declared.window_db,
            pixel_um=declared.pixel_um or stored.pixel_um,
            profiled=self.scale.declared or bool(declared.window_db),
            denoised_by=stored.denoised_by,
        )

    @property
    def layout(self) -> Layout:
        return self._layout

    def pixels(self, frame: int) -> np.ndarray:
        with reading(self.path):
            return self._planes[frame]

    def read(self, repeat: int, frame: int) -> np.ndarray:
        return self.scale.apply(self.pixels(frame), f"{self.path}, frame {frame},")

    def close(self) -> None:
        self._planes.close()
        self.resources.close()

    def _scale(self, stored: Stored, declared: Profile) -> Scale:
        if stored.in_db and not declared.converts:
            if not declared.window_db:
                lines = window_lines(self.pixels(self.frame_count // 2), "db")
                raise Undeclared(f"{self.path} is in dB, and needs the dB values of black and white.", lines)
            return replace(declared, values="db")
        return declared if declared.converts or not stored.bits else replace(declared, bits=stored.bits)


def check_frames(path: Path, count: int, shape: tuple[int, ...]) -> None:
    if count == 0:
        raise UserError(f"{path} holds no frames. Export it again.")
    try:
        check_shape(shape)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def choose_array(path: Path, shapes: Shapes, wanted: str | None) -> str:
    """The name of the array with the frames, among a file's numeric arrays."""
    if wanted is not None and wanted.strip("/") in shapes:
        return wanted.strip("/")
    fitting = {name: shape for name, shape in shapes.items() if sum(side >= MIN_SIDE for side in shape) >= 2}
    if not fitting:
        raise UserError(
            f"{path} holds no numeric array of at least {MIN_SIDE} x {MIN_SIDE}. Save the frames as one."
        )
    if wanted is None and len(fitting) == 1:
        return next(iter(fitting))
    cause = "holds several arrays, and one must be chosen" if wanted is None else f"has no array {wanted!r}"
    choices = [f"{toml_line('dataset', name)}  # {shape}" for name, shape in fitting.items()]
    raise Undeclared(f"{path} {cause}.", *choices[:20])


def choose_axes(path: Path, stored: Stored, declared: tuple[str, ...] | None) -> tuple[str, ...]:
    shape = tuple(stored.array.shape)
    if not 2 <= len(shape) <= 4:
        raise UserError(f"{path} holds an array of shape {shape}. Save frames as one of 2, 3 or 4 axes.")
    if declared:
        # One profile serves a scanner's single frames and its stacks.
        if len(shape) == 2:
            return tuple(axis for axis in declared if axis in SIDES)
        if len(declared) == len(shape):
            return declared
        if len(declared) == 2 and len(shape) == 3 and not stored.frames_often_last:
            return ("frame", *declared)
        cause = f"has shape {shape}, but the profile names {len(declared)} axes"
    elif len(shape) == 2:
        return SIDES
    elif len(shape) == 4:
        if shape[0] == 1 and _fits(shape, AXES):
            return AXES
        cause = f"has shape {shape}, and does not say which axis counts repeats and which frames"
    else:
        thin_end = min(shape[:2]) >= max(128, 2 * shape[2])
        maybe_last = stored.frames_often_last or thin_end or not _fits(shape, FRAMES_FIRST)
        if not (maybe_last and _fits(shape, FRAMES_LAST)):
            return FRAMES_FIRST
        cause = f"has shape {shape}, so its frames may come last, and the axis order must be declared"
    orders: list[tuple[str, ...]] = [FRAMES_LAST, ("aline", "depth", "frame"), FRAMES_FIRST]
    if len(shape) == 4:
        orders = [
            AXES,
            ("frame", "repeat", "depth", "aline"),
            (*FRAMES_LAST, "repeat"),
            (*AXES[2:], *AXES[:2]),
        ]
    fitting = [axes for axes in orders if _fits(shape, axes)] or orders
    raise Undeclared(f"{path} {cause}.", *(toml_line("axes", axes) for axes in fitting))


def _fits(shape: tuple[int, ...], axes: tuple[str, ...]) -> bool:
    return all(MIN_SIDE <= shape[axes.index(side)] <= MAX_SIDE for side in SIDES)


def _grouping(path: Path, stored: Stored, axes: tuple[str, ...], declared: Profile) -> tuple[int, bool]:
    """The count of repeats that the file gives, and whether they are consecutive."""
    if "repeat" not in axes or (not declared.axes and stored.array.shape[0] == 1):
        return 1 if declared.repeats else stored.repeats, True
    count = stored.array.shape[axes.index("repeat")]
    if declared.repeats not in (None, count):
        raise UserError(
            f"The repeat axis of {path} has {count} repeats, not {declared.repeats}. Correct repeats."
        )
    return count, "frame" in axes[: axes.index("repeat")]


def refuse_doubtful_scale(source: Source) -> None:
    """Catch 12 bits in 16, and linear floats, which break no frame rule but would denoise badly."""
    layout = source.layout
    if layout.scale.declared or layout.dtype == np.uint8:
        return
    peak, brightest = 0, None
    for frame in range(source.frame_count):  # a full-scale file shows itself at once
        pixels = source.read(0, frame)
        if pixels.max() > peak:
            peak, brightest = pixels.max(), pixels
        if peak > full_scale(source.dtype) / 16:
            break
    if brightest is None:
        return
    dim = peak <= full_scale(source.dtype) / 16
    if source.dtype.kind == "f" and (
        dim or ((brightest > 0).mean() > 0.99 and looks_linear(brightest, 0.02))
    ):
        raise undeclared_scale(brightest, str(source.path))
    if dim:
        raise Undeclared(
            f"{source.path} holds uint16 values up to only {peak}, where white is 65535. "
            "It probably uses fewer than 16 bits.",
            f"bits = {next(bits for bits in (8, 10, 12) if peak < 2**bits)}",
            "bits = 16  # it is just dark",
        )
