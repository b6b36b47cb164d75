"""What every file of frames looks like once it is open."""

import hashlib
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from firmware_bridge.frames import Shape, from_unit, to_unit
from firmware_bridge.profile import Profile
from firmware_bridge.scale import Clipping, Scale

FRAMES_FIRST = ("frame", "depth", "aline")
SIDES = ("depth", "aline")
SourceT = TypeVar("SourceT", bound="Source")


@dataclass(frozen=True)
class ScanInfo:
    subject: str = ""
    site: str = ""
    window_db: tuple[float, float] | None = None  # the dB values of black and white
    pixel_um: tuple[float, float] | None = None  # (depth, A-line)
    profiled: bool = False  # a scanner profile has been applied, and must not be again
    simulated: bool = False
    denoised_by: str = ""  # a model ID, where the frames themselves are a denoiser's output
    frame_um: float | None = None  # from one frame to the next
    # How the denoised frames were made, whether they are the frames themselves or lie beside them
    grain: float | None = None  # None where it was not recorded
    compound: int = 1  # neighbouring frames in each
    merged: int = 1  # repeats in each

    def under(self, profile: Profile | None) -> tuple["ScanInfo", Scale]:
        """A scan's or recording's facts and scale. A profile sets them only if none has before."""
        if profile is None or self.profiled:
            return self, Scale()
        info = replace(
            self,
            window_db=profile.window_db or self.window_db,
            pixel_um=profile.pixel_um or self.pixel_um,
            profiled=profile.declared or bool(profile.window_db),
        )
        return info, profile


@dataclass(frozen=True)
class Layout:
    """How a lab holds its frames, so that results can be handed back in the same way."""

    shape: tuple[int, ...]  # empty unless the frames are one array's, in its own order
    axes: tuple[str, ...]
    dtype: np.dtype
    scale: Scale
    is_scan: bool = False  # which leaves no doubt about its repeats
    template: Path | None = None  # the file whose own tags a result of its format keeps
    array_name: str = ""

    @property
    def sides(self) -> tuple[str, ...]:
        """Depth and A-line, in their stored order."""
        return tuple(axis for axis in self.axes if axis in SIDES)

    def as_stack(self) -> "Layout":
        """For more or fewer frames than the array has."""
        axes = tuple(axis for axis in self.axes if axis in FRAMES_FIRST)
        return replace(self, shape=(), axes=axes if "frame" in axes else ("frame", *axes))


@dataclass(frozen=True)
class Coverage:
    """What of one frame's stored truth is real."""

    kept: tuple[int, ...]  # the repeats that were aligned; none if the frame has no truth
    region: tuple[slice, slice]


class Source(ABC):
    """Frames by (repeat, frame), read one at a time and in any order.

    What `read` returns passes `check_frame`. Every source has every member here, so callers never ask
    what kind they hold, and never change one. A live stream is no source.
    """

    path: Path
    info: ScanInfo
    repeat_count: int
    frame_count: int
    frame_shape: Shape
    dtype: np.dtype
    has_truth: bool = False
    copy_spoils_truth: bool = False  # its frames and `read_truth` alone do not tell all about its truth
    series: str = ""  # tells apart the volumes of a folder that has a file to each frame
    incomplete_groups: int = 0  # places of a recording that were left out, as some repeats never arrived

    @property
    def files(self) -> list[Path]:
        """Every file that it reads, which no output may replace."""
        return [self.path] if self.path.is_file() else []

    @property
    def runs(self) -> list[range]:
        """The frames, cut wherever one is no neighbour of the last: at a new stack, volume or stream."""
        return [range(self.frame_count)]

    @property
    def joined_lengths(self) -> list[int]:
        """How many frames each file gave, where several were joined."""
        return []

    @property
    def layout(self) -> Layout:
        return Layout((), FRAMES_FIRST, self.dtype, Scale(), is_scan=True)

    @property
    def stored_frame_bytes(self) -> int:
        return math.prod(self.frame_shape) * self.layout.dtype.itemsize

    @property
    def clipping(self) -> Clipping:
        """What the profile has cut from the frames of this source that were read so far."""
        return self.layout.scale.clipping

    @abstractmethod
    def read(self, repeat: int, frame: int) -> np.ndarray: ...

    def read_stored(self, repeat: int, frame: int) -> np.ndarray:
        """The pixels as the file has them, before any profile or check."""
        return self.read(repeat, frame)

    def stored_number(self, repeat: int, frame: int) -> int:
        """Where it lies among all the frames, in the order of `layout`."""
        return repeat * self.frame_count + frame

    def read_truth(self, frame: int) -> np.ndarray:
        """The stored truth as float32 in 0..1, where `has_truth`."""
        raise LookupError(f"{self.path} has no truth")

    def coverage(self, frame: int) -> Coverage:
        """All of every repeat, unless the file says less."""
        depth, alines = self.frame_shape
        return Coverage(tuple(range(self.repeat_count)), (slice(0, depth), slice(0, alines)))

    def read_denoised(self, frame: int) -> np.ndarray | None:
        """The stored result for repeat 0, as a frame, or None where there is none."""
        return None

    def inputs(self) -> Iterator[np.ndarray]:
        """Repeat 0, which is what the network is given."""
        return (self.read(0, frame) for frame in range(self.frame_count))

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self: SourceT) -> SourceT:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def runs_between(starts: Iterable[int], count: int) -> list[range]:
    """`count` frames, cut before each of `starts`."""
    edges = sorted({0, count, *(int(start) for start in starts if 0 < start < count)})
    return [range(start, stop) for start, stop in itertools.pairwise(edges)]


def content_hash(frame: np.ndarray) -> str:
    """Names a picture whatever its pixel type or file. Empty for a blank frame, which anyone may have."""
    grey = frame if frame.dtype == np.uint8 else from_unit(to_unit(frame), np.uint8)
    return hashlib.sha256(grey.tobytes()).hexdigest()[:12] if grey.min() != grey.max() else ""
