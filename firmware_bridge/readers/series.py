"""Sources made of other sources: files one after another, and frames grouped into repeats."""

import bisect
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile
from firmware_bridge.readers.open_files import OpenFiles
from firmware_bridge.scale import Undeclared
from firmware_bridge.source import Layout, Source, runs_between

OPEN_FILES = 16  # enough for a file to each repeat


class Series(Source):
    """The frames of several files, one file after another."""

    def __init__(self, path: Path, files: list[Path], open_file: Callable[[Path], Source]) -> None:
        self.path = path
        self._parts = OpenFiles(OPEN_FILES, lambda index: open_file(files[index]))
        self._files: list[Path] = []
        self._starts = [0]
        self._run_starts: list[int] = []
        try:
            self._survey(len(files))
        except BaseException:
            self.close()
            raise

    @property
    def layout(self) -> Layout:
        return self._layout

    @property
    def files(self) -> list[Path]:
        return self._files

    @property
    def runs(self) -> list[range]:
        return runs_between(self._run_starts, self.frame_count)

    @property
    def joined_lengths(self) -> list[int]:
        return np.diff(self._starts).tolist()

    def read(self, repeat: int, frame: int) -> np.ndarray:
        part, own_frame = self._locate(frame)
        return part.read(repeat, own_frame)

    def read_stored(self, repeat: int, frame: int) -> np.ndarray:
        part, own_frame = self._locate(frame)
        return part.read_stored(repeat, own_frame)

    def close(self) -> None:
        self._parts.close()

    def _locate(self, frame: int) -> tuple[Source, int]:
        index = bisect.bisect_right(self._starts, frame) - 1
        return self._parts[index], frame - self._starts[index]

    def _survey(self, count: int) -> None:
        first = previous = self._parts[0]
        self.repeat_count, self.frame_shape, self.dtype = first.repeat_count, first.frame_shape, first.dtype
        self.info, self._layout = first.info, first.layout.as_stack()
        for index in range(count):
            part = self._parts[index]
            if _kind(part) != _kind(first):
                raise UserError(
                    f"{part.path} holds {_kind(part)}, but {first.path} holds {_kind(first)}. "
                    "Files that make one scan must match: take them separately."
                )
            # Labs keep a volume as a file to each frame, but a stack is a volume by itself.
            if max(part.frame_count, previous.frame_count) > 1 or part.series != previous.series:
                self._run_starts += [self._starts[-1] + run.start for run in part.runs]
            self._starts.append(self._starts[-1] + part.frame_count)
            self._files += part.files
            self.copy_spoils_truth |= part.has_truth
            self.info = replace(self.info, denoised_by=self.info.denoised_by or part.info.denoised_by)
            previous = part
        self.frame_count = self._starts[-1]


def _kind(source: Source) -> str:
    layout, window, pixel_um = source.layout, source.info.window_db, source.info.pixel_um
    return (
        "{} x {} {} frames".format(*source.frame_shape, layout.dtype.name)
        + (f" in {source.repeat_count} repeats" if source.repeat_count > 1 else "")
        + (" from {:g} to {:g} dB".format(*window) if window else "")
        + (" of {:.3g} x {:.3g} micrometre pixels".format(*pixel_um) if pixel_um else "")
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
        self._flat, self._consecutive = flat, consecutive
        self.path, self.info, self.series = flat.path, flat.info, flat.series
        self.copy_spoils_truth = flat.copy_spoils_truth
        self.repeat_count, self.frame_count = count, flat.frame_count // count
        self.frame_shape, self.dtype = flat.frame_shape, flat.dtype

    @property
    def layout(self) -> Layout:
        return self._flat.layout

    @property
    def runs(self) -> list[range]:
        step = self.repeat_count if self._consecutive else 1
        runs = runs_between((run.start // step for run in self._flat.runs), self.frame_count)
        return runs if len(runs) < self.frame_count else super().runs  # a file to each position is one volume

    @property
    def joined_lengths(self) -> list[int]:
        return self._flat.joined_lengths

    def read(self, repeat: int, frame: int) -> np.ndarray:
        return self._flat.read(0, self.stored_number(repeat, frame))

    def read_stored(self, repeat: int, frame: int) -> np.ndarray:
        return self._flat.read_stored(0, self.stored_number(repeat, frame))

    def stored_number(self, repeat: int, frame: int) -> int:
        if self._consecutive:
            return frame * self.repeat_count + repeat
        return super().stored_number(repeat, frame)

    @property
    def files(self) -> list[Path]:
        return self._flat.files

    def close(self) -> None:
        self._flat.close()


def group_repeats(source: Source, profile: Profile | None) -> Source:
    """Split frames into the repeats that the profile declares."""
    if not profile or not profile.repeats or profile.repeats == source.repeat_count:
        return source
    if source.repeat_count > 1:
        raise UserError(
            f"{source.path} has {source.repeat_count} repeats, not {profile.repeats}. Correct repeats."
        )
    if not profile.repeat_order and source.frame_count != profile.repeats:
        raise Undeclared(
            f"The order of the {profile.repeats} repeats in {source.path} is not known.",
            'repeat_order = "volume"  # a whole volume, then the next',
            'repeat_order = "consecutive"  # all the repeats of one position, then the next',
        )
    return Repeated(source, profile.repeats, profile.repeat_order == "consecutive")
