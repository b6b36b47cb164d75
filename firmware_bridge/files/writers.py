"""Denoised frames to a file, in the format that its suffix names."""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from firmware_bridge.console import note_once
from firmware_bridge.errors import UserError
from firmware_bridge.files.savers import SAVERS
from firmware_bridge.files.stack import Stack
from firmware_bridge.output import OutputKind, check_replaceable, checked_output
from firmware_bridge.readers import is_result
from firmware_bridge.readers.arrays import Array, Planes, flat_array, scratch_file
from firmware_bridge.readers.formats import READERS, SCAN_SUFFIXES, WRITTEN, reader_for, suffix_of
from firmware_bridge.scale import Scale
from firmware_bridge.source import FRAMES_FIRST, SIDES, Layout, ScanInfo, runs_between

CAPTURED = "captured"  # the attribute of a result whose raw frames exist nowhere else
HELD_PIXELS = 1 << 21  # a result this small waits in memory
LARGEST_MAT_BYTES = 2**31 - 2**16


def _is_earlier_result(path: Path) -> bool:
    if reader_for(path) != "hdf5":
        return is_result(path)
    import h5py

    with h5py.File(path, "r") as file:
        # The first release did not mark captures, but all of them are profiled and have no subject.
        captured = file.attrs.get(CAPTURED, file.attrs.get("profiled") and not file.attrs.get("subject"))
        if captured or "truth" in file:
            return False
    return is_result(path)


RESULT = OutputKind("denoised result", _is_earlier_result)


@dataclass(frozen=True)
class Destination:
    path: Path
    inputs: Sequence[Path | None] = ()
    replace: bool = False

    @property
    def is_scan(self) -> bool:
        return suffix_of(self.path) in SCAN_SUFFIXES

    def check(self, frames: int | None, frame_bytes: int = 0) -> None:
        """Refuses, before any work is done, what could not be written or would lose a file."""
        suffix = suffix_of(self.path)
        if suffix not in WRITTEN:
            raise UserError(
                f"{self.path} names no format that can be written. End it in one of {' '.join(WRITTEN)}."
            )
        if suffix == ".png" and frames != 1:
            raise UserError(
                f"A PNG holds one frame, but more are meant for {self.path}. Write a .tif instead."
            )
        if suffix == ".mat" and (frames or 0) * frame_bytes > LARGEST_MAT_BYTES:
            raise UserError(
                f"{self.path} would pass the 2 GB of a MATLAB v5 file. Write a .h5 or .tif instead."
            )
        check_replaceable(self.path, RESULT, self.inputs, self.replace)


@dataclass(frozen=True)
class Result:
    raw: np.ndarray
    clean: np.ndarray
    starts_run: bool = False
    stored_number: int | None = None  # its place in an array; by default, the next


Write = Callable[[Result], None]


def open_writer(
    destination: Destination, info: ScanInfo, layout: Layout, model_id: str, captured: bool = False
) -> AbstractContextManager[Write]:
    """For one frame or more, all of one size. The file appears once the block ends well."""
    model_id = model_id or "unknown"
    if destination.is_scan:
        return _scan_writer(destination, info, model_id, captured)
    return _array_writer(destination, replace(info, denoised_by=model_id), layout)


@contextmanager
def _scan_writer(destination: Destination, info: ScanInfo, model_id: str, captured: bool) -> Iterator[Write]:
    from firmware_bridge.readers.attributes import MODEL_ID
    from firmware_bridge.readers.scans import draft_scan, write_runs

    with draft_scan(destination.path, info, RESULT, destination.inputs, destination.replace) as file:
        file.attrs.update({MODEL_ID: model_id, CAPTURED: captured})
        datasets, run_starts, count = {}, [], 0

        def append(name: str, lead: tuple[int, ...], frame: np.ndarray) -> None:
            if name not in datasets:
                empty, most, chunk = ((*lead, size, *frame.shape) for size in (0, None, 1))
                datasets[name] = file.create_dataset(name, empty, frame.dtype, maxshape=most, chunks=chunk)
            datasets[name].resize(count + 1, len(lead))
            place = (0,) * len(lead) + (count, 0, 0)
            datasets[name].id.write_direct_chunk(place, np.ascontiguousarray(frame).data)

        def write(result: Result) -> None:
            nonlocal count
            append("repeats", (1,), result.raw)
            append("denoised", (), result.clean)
            if result.starts_run:
                run_starts.append(count)
            count += 1

        yield write
        write_runs(file, runs_between(run_starts, count))


@contextmanager
def _array_writer(destination: Destination, info: ScanInfo, layout: Layout) -> Iterator[Write]:
    """Frames wait on disk until their count is known, then go out with the source's own axes and scale."""
    path, kind = destination.path, READERS[suffix_of(destination.path)]
    scale, dtype = _scale_and_type(path, kind, layout)
    is_small = bool(layout.shape) and math.prod(layout.shape) <= HELD_PIXELS
    with (
        checked_output(path, RESULT, destination.inputs, destination.replace) as draft,
        io.BytesIO() if is_small else scratch_file(draft.parent) as spool,
    ):
        count, frame_shape = 0, (0, 0)

        def write(result: Result) -> None:
            nonlocal count, frame_shape
            pixels = np.ascontiguousarray(scale.restore(result.clean, dtype))
            spool.seek(pixels.nbytes * (count if result.stored_number is None else result.stored_number))
            spool.write(pixels.data)
            count, frame_shape = count + 1, pixels.shape

        yield write
        sizes = _sizes(layout, count, frame_shape)
        counted = [axis for axis in sizes if axis not in SIDES]
        if kind == "tiff" and tuple(sizes)[-2:] != layout.sides:
            note_once(
                f"the pages of a TIFF are frames, so they come first in {path}.", ("pages", path.parent)
            )
            counted = [axis for axis in counted if sizes[axis] > 1]
            sizes = {axis: sizes[axis] for axis in (*counted, *layout.sides)}
        spooled = [*counted, *SIDES]
        array = flat_array(spool, 0, tuple(sizes[axis] for axis in spooled), dtype)
        template = layout.template if layout.template and reader_for(layout.template) == kind else None
        pages = _pages(array, [spooled.index(axis) for axis in sizes], draft.parent)
        SAVERS[kind](draft, Stack(sizes, dtype, pages, info, template, layout.array_name))


def _scale_and_type(path: Path, kind: str, layout: Layout) -> tuple[Scale, np.dtype]:
    dtype = np.zeros(0, layout.dtype).real.dtype.newbyteorder("=")
    if kind == "image" and dtype not in (np.uint8, np.uint16):
        note_once(
            f"a PNG cannot hold {dtype}, so {path} is a 16-bit picture, black to white.", ("png", path.parent)
        )
        return Scale(), np.dtype(np.uint16)
    if layout.dtype.kind == "c":
        note_once(f"{path} holds magnitudes, since denoising keeps no phase.", ("phase", path.parent))
    if dtype == np.float16 and kind not in ("npy", "tiff"):
        dtype = np.dtype(np.float32)
    return layout.scale, dtype


def _sizes(layout: Layout, count: int, frame_shape: tuple[int, ...]) -> dict[str, int]:
    """The output's axes in order: just the source's own, if all of its frames were written."""
    if math.prod(layout.shape) == count * math.prod(frame_shape):
        return dict(zip(layout.axes, layout.shape, strict=True))
    sizes = dict(zip(FRAMES_FIRST, (count, *frame_shape), strict=True))
    return {axis: sizes[axis] for axis in layout.as_stack().axes}


def _pages(array: Array, order: list[int], scratch: Path) -> Iterator[np.ndarray]:
    """The 2-D pages of `array.transpose(order)`."""
    outer = order[:-2]
    with closing(Planes(array, order[-2], order[-1], scratch)) as planes:
        numbers = np.arange(planes.count).reshape([array.shape[axis] for axis in sorted(outer)])
        for number in numbers.transpose([sorted(outer).index(axis) for axis in outer]).flat:
            yield planes[int(number)]
