"""Sources made of other sources: files one after another, and frames grouped into repeats."""

import bisect
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile
from firmware_bridge.scale import Undeclared
from firmware_bridge.source import Layout, Source

OPEN_FILES = 16  # enough for a file to each repeat


class Series(Source):
    """The frames of several files, one file after another."""

    def __init__(self, path: Path, files: list[Path], open_file: Callable[[Path], Source]) -> None:
        self.path, self._paths, self._open_file = path, files, open_file
        self._open: dict[int, Source] = {}
        self._files: list[Path] = []
        self.starts, self.drops_truth = [0], False
        try:
            self._survey()
        except BaseException:
            self.close()
            raise

    @property
    def layout(self) -> Layout:
        return self._layout

    def read(self, repeat: int, frame: int) -> np.ndarray:
        index = bisect.bisect_right(self.starts, frame) - 1
        return self._part(index).read(repeat, frame - self.starts[index])

    @property
    def files(self) -> list[Path]:
        return self._files

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _survey(self) -> None:
        first = self._part(0)
        self.repeat_count, self.frame_shape, self.dtype = first.repeat_count, first.frame_shape, first.dtype
        self.info, layout, kind = first.info, first.layout, _kind(first)
        for index in range(len(self._paths)):
            part = self._part(index)
            if _kind(part) != kind:
                raise UserError(
                    f"{part.path} holds {_kind(part)}, but {first.path} holds {kind}. "
                    "Files that make one scan must match: take them separately."
                )
            self._files += part.files
            self.drops_truth |= part.has_truth
            self.starts.append(self.starts[-1] + part.frame_count)
            self.info = replace(self.info, denoised_by=self.info.denoised_by or part.info.denoised_by)
        self.frame_count = self.starts[-1]
        self._layout = replace(layout, shape=(), axes=("frame", *layout.sides))

    def _part(self, index: int) -> Source:
        self._open[index] = (
            self._open.pop(index) if index in self._open else self._open_file(self._paths[index])
        )
        if len(self._open) > OPEN_FILES:
            self._open.pop(next(iter(self._open))).close()
        return self._open[index]


def _kind(source: Source) -> str:
    layout, window = source.layout, source.info.window_db
    return (
        "{} x {} {} frames".format(*source.frame_shape, layout.dtype.name)
        + (f" in {source.repeat_count} repeats" if source.repeat_count > 1 else "")
        + (" from {:g} to {:g} dB".format(*window) if window else "")
        + (f" of subject {source.info.subject!r}" if source.info.subject else "")
    )


class Repeated(Source):
    """One run of frames, seen as repeats: whole volumes in turn, or consecutive at each position."""

    def __init__(self, flat: Source, count: int, consecutive: bool) -> None:
        if flat.frame_count % count:
            raise UserError(
                f"{flat.path} has {flat.frame_count} frames, which do not divide into {count} repeats. "
                "Check that none is missing, or correct repeats in the profile."
            )
        self.flat, self._consecutive = flat, consecutive
        self.path, self.info, self._layout = flat.path, flat.info, replace(flat.layout, shape=())
        self.repeat_count, self.frame_count = count, flat.frame_count // count
        self.frame_shape, self.dtype = flat.frame_shape, flat.dtype

    @property
    def layout(self) -> Layout:
        return self._layout

    def read(self, repeat: int, frame: int) -> np.ndarray:
        index = frame * self.repeat_count + repeat if self._consecutive else repeat * self.frame_count + frame
        return self.flat.read(0, index)

    @property
    def files(self) -> list[Path]:
        return self.flat.files

    def close(self) -> None:
        self.flat.close()


def ungrouped(source: Source) -> Source:
    """A lab's frames in their stored order, before they were grouped into repeats."""
    return source.flat if isinstance(source, Repeated) else source


def group_repeats(source: Source, profile: Profile | None) -> Source:
    """Split frames into the repeats that the profile declares."""
    if not profile or not profile.repeats or profile.repeats == source.repeat_count:
        return source
    if not profile.repeat_order and source.frame_count != profile.repeats:
        raise Undeclared(
            f"The order of the {profile.repeats} repeats in {source.path} is not known.",
            'repeat_order = "volume"  # a whole volume, then the next',
            'repeat_order = "consecutive"  # all the repeats of one position, then the next',
        )
    return Repeated(source, profile.repeats, profile.repeat_order == "consecutive")
