"""Scan files: HDF5 with `repeats`, and optionally `truth` or `denoised`."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import DTypeLike

from firmware_bridge.errors import UserError
from firmware_bridge.frames import FLOAT_LIMITS, Shape, full_scale, to_unit
from firmware_bridge.output import NO_KIND, OutputKind, checked_output
from firmware_bridge.profile import Profile
from firmware_bridge.readers.arrays import Planes, reading
from firmware_bridge.readers.attributes import read_info, write_info
from firmware_bridge.readers.hdf5 import checked
from firmware_bridge.readers.stored import check_frames
from firmware_bridge.scale import refuse_non_numbers
from firmware_bridge.source import FRAMES_FIRST, Coverage, Layout, ScanInfo, Source, runs_between

RUN_STARTS = "run_starts"


class Scan(Source):
    """A profile sets the scale and pixel size of a scan that has had none, and never its layout."""

    def __init__(self, path: str | Path, profile: Profile | None = None) -> None:
        self.path = Path(path)
        with ExitStack() as resources, reading(self.path):
            self.file = resources.enter_context(h5py.File(path, "r"))
            self.info, self._scale = read_info(self.file).under(profile)
            repeats = self._dataset("repeats", "repeat, frame, depth, A-line")
            self.repeat_count, self.frame_count, depth, alines = repeats.shape
            self.frame_shape = (depth, alines)
            self.dtype = self._scale.frame_dtype(repeats.dtype)
            self._layout = Layout((), FRAMES_FIRST, repeats.dtype, self._scale, is_scan=True)
            check_frames(self.path, self.repeat_count * self.frame_count, self.frame_shape)
            self._repeats = Planes(repeats, 2, 3)
            resources.callback(self._repeats.close)
            starts = checked(self.file[RUN_STARTS])[:] if RUN_STARTS in self.file else ()
            self._runs = runs_between(starts, self.frame_count)
            self.has_truth, self.copy_spoils_truth = "truth" in self.file, "kept" in self.file
            if self.has_truth:
                truth = self._dataset("truth", "frame, depth, A-line")
                if truth.shape != repeats.shape[1:]:
                    raise UserError(
                        f"In {path}, `truth` has shape {truth.shape} but `repeats` has {repeats.shape}. "
                        f"Write a truth of shape {repeats.shape[1:]}, or none."
                    )
                self._truth = Planes(truth, 1, 2)
                resources.callback(self._truth.close)
            self._resources = resources.pop_all()

    @property
    def layout(self) -> Layout:
        return self._layout

    @property
    def runs(self) -> list[range]:
        return self._runs

    def read(self, repeat: int, frame: int) -> np.ndarray:
        name = f"{self.path}, repeat {repeat}, frame {frame},"
        return self._scale.apply(self.read_stored(repeat, frame), name)

    def read_stored(self, repeat: int, frame: int) -> np.ndarray:
        number = range(self.repeat_count)[repeat] * self.frame_count + range(self.frame_count)[frame]
        with reading(self.path):
            return self._repeats[number]

    def read_truth(self, frame: int) -> np.ndarray:
        if not self.has_truth:
            return super().read_truth(frame)
        name = f"The truth of {self.path}, frame {frame},"
        with reading(self.path):
            truth = self._truth[frame]
        if self._scale.converts:
            return to_unit(self._scale.apply(truth, name))
        refuse_non_numbers(truth, name)
        white = full_scale(self.dtype)
        low, high = float(truth.min()), float(truth.max())
        too_dark = white > 1 and 0 < high < self.read(0, frame).mean() / 16
        if too_dark or low < FLOAT_LIMITS[0] * white or high > FLOAT_LIMITS[1] * white:
            raise UserError(
                f"{name} runs from {low:.4g} to {high:.4g}, but its repeats are {self.dtype}, from 0 to "
                f"{white:g}. Write the truth on the scale of the repeats, whatever its own type."
            )
        return np.divide(truth, white, dtype=np.float32)

    def coverage(self, frame: int) -> Coverage:
        if "kept" not in self.file or "region" not in self.file:
            return super().coverage(frame)
        with reading(self.path):
            kept = np.flatnonzero(checked(self.file["kept"])[:, frame]).tolist()
            top, bottom, left, right = checked(self.file["region"])[frame].tolist()
        return Coverage(tuple(kept), (slice(top, bottom), slice(left, right)))

    def read_denoised(self, frame: int) -> np.ndarray | None:
        denoised = self.file.get("denoised")
        if not isinstance(denoised, h5py.Dataset) or denoised.shape != (self.frame_count, *self.frame_shape):
            return None
        with reading(self.path):
            return checked(denoised)[frame]

    def close(self) -> None:
        self._resources.close()

    def _dataset(self, name: str, axes: str) -> h5py.Dataset:
        dataset = self.file.get(name)
        if not isinstance(dataset, h5py.Dataset):
            raise UserError(f"{self.path} has no dataset `{name}`. Make a scan file of it with probe-import.")
        if dataset.ndim != len(axes.split(",")) or dataset.dtype.kind not in "uifc":
            raise UserError(
                f"`{name}` in {self.path} must be numbers with the axes ({axes}), but is {dataset.dtype} "
                f"of shape {dataset.shape}. Write it so, with 1 for an axis that it lacks."
            )
        return checked(dataset)


def open_scan(path: Path, profile: Profile | None) -> Scan | None:
    """None for other HDF5 files, and where the profile picks another dataset or gives its axes."""
    with reading(path), h5py.File(path, "r") as file:
        is_scan = getattr(file.get("repeats"), "ndim", 0) >= 2  # a lab's file may keep a count by that name
        other_dataset = profile and profile.dataset not in (None, "repeats") and profile.dataset in file
        own_axes = profile and profile.dataset == "repeats" and profile.axes and "format" not in file.attrs
    return Scan(path, profile) if is_scan and not (other_dataset or own_axes) else None


@contextmanager
def draft_scan(
    path: Path, info: ScanInfo, kind: OutputKind, inputs: Iterable[str | Path | None], replace: bool
) -> Iterator[h5py.File]:
    """A new scan file with no datasets yet. It appears only once the block ends well."""
    with checked_output(path, kind, inputs, replace) as draft:
        # HDF5 crashes the process if the disk fills while small writes wait in its buffer.
        access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
        access.set_sieve_buf_size(0)
        file = h5py.File(h5py.h5f.create(os.fsencode(draft), h5py.h5f.ACC_TRUNC, fapl=access))
        try:
            write_info(file, info)
            yield file
        except BaseException:
            with suppress(RuntimeError, OSError):  # the first fault is the one to tell
                file.close()
            raise
        try:
            file.close()
        except RuntimeError as error:  # which is how h5py meets a full disk here
            raise OSError(f"{path} could not be written. Is its disk full? ({error})") from error


@contextmanager
def create_scan(
    path: Path,
    info: ScanInfo,
    repeats: int,
    frames: int,
    shape: Shape,
    dtype: DTypeLike,
    kind: OutputKind = NO_KIND,
    inputs: Iterable[str | Path | None] = (),
    replace: bool = False,
) -> Iterator[h5py.File]:
    """A new scan file with `repeats` ready to fill."""
    with draft_scan(path, info, kind, inputs, replace) as file:
        needed = file.create_dataset("repeats", (repeats, frames, *shape), dtype).nbytes
        if needed > (free := shutil.disk_usage(path.parent).free):
            raise UserError(
                f"{path} needs {needed / 1e6:,.0f} MB, but {free / 1e6:,.0f} MB are free. Make room."
            )
        yield file


def write_runs(file: h5py.File, runs: Sequence[range]) -> None:
    """So that frames of two volumes are never taken for neighbours."""
    if len(runs) > 1:
        file[RUN_STARTS] = [run.start for run in runs]
