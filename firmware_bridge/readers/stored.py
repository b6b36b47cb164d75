"""From an array as a lab's file holds it to frames: axes, repeats and scale."""

import functools
import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.frames import MIN_SIDE, check_shape
from firmware_bridge.profile import Profile, toml_line
from firmware_bridge.readers.arrays import Array, Planes, reading
from firmware_bridge.readers.axes import Axes, choose_axes, refuse_en_face
from firmware_bridge.scale import Scale, Undeclared, window_lines
from firmware_bridge.source import FRAMES_FIRST, Layout, ScanInfo, Source, runs_between

Shapes = dict[str, tuple[int, ...]]
MICROMETRES = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "meter": 1e6} | dict.fromkeys(
    ("um", "\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m", r"\u00b5m", "micron", "microns"), 1.0
)


@dataclass
class Stored:
    """What a format's reader finds: the array, and whatever the file says about it."""

    array: Array
    name: str = ""  # in a file of several
    usual_axes: Axes | None = None  # which a profile may overrule
    vendor_axes: Axes | None = None  # an order inside the file that its users never see
    frames_often_last: bool = False
    repeats: int = 1  # consecutive
    in_db: bool = False
    bits: int | None = None
    spacing_um: Sequence[float | None] = ()  # along the array's last axes
    series: str = ""
    marked: ScanInfo = field(default_factory=ScanInfo)  # what one of our results says of itself


def in_micrometres(length: float | str | None, unit: str | None) -> float | None:
    size = abs(float(length or 0)) * MICROMETRES.get(str(unit).strip().lower(), 0)
    return float(f"{size:.6g}") if 0 < size < math.inf else None


def unless_unset(spacing_um: list[float | None]) -> list[float | None]:
    """Medical imaging tools write a millimetre where they were told nothing."""
    return [None if size == 1000 else size for size in spacing_um]


class LabFile(Source):
    """Every frame of a file in its stored order, as one repeat. `grouping` says how they repeat."""

    repeat_count = 1

    def __init__(self, path: Path, stored: Stored, profile: Profile | None) -> None:
        self.path, self.series = path, stored.series
        self.resources = ExitStack()
        array, declared = stored.array, profile or Profile()
        if array.dtype.kind not in "uifc":
            raise UserError(f"{path} holds {array.dtype} values, not pixels. Save the frames as numbers.")
        shape = tuple(array.shape)
        axes = stored.vendor_axes or choose_axes(
            path, shape, declared.axes, stored.usual_axes, stored.frames_often_last
        )
        self._sizes = dict(zip(axes, shape, strict=True))
        self._planes = Planes(array, axes.index("depth"), axes.index("aline"))
        self._plane = functools.lru_cache(1)(self._planes.__getitem__)  # the checks read a lone frame too
        self.frame_count, self.frame_shape = self._planes.count, self._planes.shape
        with ExitStack() as on_error:
            on_error.callback(self._planes.close)
            check_frames(path, self.frame_count, self.frame_shape)
            if not (declared.axes or stored.vendor_axes or stored.usual_axes):
                with reading(path):
                    refuse_en_face(path, self._planes)
            self.grouping = self._grouping(stored, axes, declared)
            self._scale = self._choose_scale(stored, declared)
            on_error.pop_all()
        self.dtype = self._scale.frame_dtype(array.dtype)
        self.info = self._info(stored, axes, declared)
        if stored.vendor_axes:
            shape, axes = (), FRAMES_FIRST
        self._layout = Layout(shape, axes, array.dtype, self._scale, template=path, array_name=stored.name)

    @property
    def layout(self) -> Layout:
        return self._layout

    @property
    def runs(self) -> list[range]:
        length = self._sizes["frame"] if "volume" in self._sizes else self.frame_count
        return runs_between(range(0, self.frame_count, length), self.frame_count)

    def read(self, repeat: int, frame: int) -> np.ndarray:
        return self._scale.apply(self.read_stored(repeat, frame), f"{self.path}, frame {frame},")

    def read_stored(self, repeat: int, frame: int) -> np.ndarray:
        with reading(self.path):
            return self._plane(frame) if self.frame_count == 1 else self._planes[frame]

    def close(self) -> None:
        self._planes.close()
        self.resources.close()

    def _grouping(self, stored: Stored, axes: Axes, declared: Profile) -> tuple[int, bool]:
        """The count of repeats that the file gives, and whether they are consecutive."""
        if "repeat" not in axes:
            return 1 if declared.repeats else stored.repeats, True
        count = self._sizes["repeat"]
        if declared.repeats not in (None, count):
            raise UserError(
                f"The repeat axis of {self.path} has length {count}, not {declared.repeats}. Correct repeats."
            )
        return count, "frame" in axes[: axes.index("repeat")]

    def _choose_scale(self, stored: Stored, declared: Profile) -> Scale:
        if stored.in_db and not declared.converts:
            if not declared.window_db:
                lines = window_lines(self.read_stored(0, self.frame_count // 2), "db")
                raise Undeclared(f"{self.path} is in dB, and needs the dB values of black and white.", lines)
            return replace(declared, values="db")
        return declared if declared.converts or not stored.bits else replace(declared, bits=stored.bits)

    def _info(self, stored: Stored, axes: Axes, declared: Profile) -> ScanInfo:
        spacing = dict(zip(reversed(axes), reversed(stored.spacing_um), strict=False))
        depth_um, aline_um = spacing.get("depth"), spacing.get("aline")
        own_um = (depth_um, aline_um) if depth_um and aline_um else None
        return replace(
            stored.marked,
            window_db=declared.window_db,
            pixel_um=declared.pixel_um or own_um or stored.marked.pixel_um,
            frame_um=spacing.get("frame") or stored.marked.frame_um,
            profiled=self._scale.declared or bool(declared.window_db),
        )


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
