"""Denoised frames to a file, in the format that its suffix names."""

import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.output import atomic_output, refuse_to_replace
from firmware_bridge.readers.arrays import Array, Planes, flat_array
from firmware_bridge.readers.stored import MARK
from firmware_bridge.scale import Scale
from firmware_bridge.source import FRAMES_FIRST, SIDES, Layout, Source

Write = Callable[[np.ndarray, np.ndarray], None]
SCAN_SUFFIXES = (".h5", ".hdf5")
SUFFIXES = (*SCAN_SUFFIXES, ".npy", ".tif", ".tiff", ".png")


def check_output(path: Path, source: Source) -> None:
    """Refuse, before any work is done, an output that could not be written or would destroy an input."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UserError(f"{path} names no format that can be written. End it in one of {' '.join(SUFFIXES)}.")
    if suffix == ".png" and source.frame_count > 1:
        raise UserError(
            f"A PNG holds one frame, but {source.path} has {source.frame_count}. Write a .tif instead."
        )
    refuse_to_replace(path, source.files)


def open_writer(path: str | Path, source: Source, model_id: str) -> AbstractContextManager[Write]:
    """Gives `write(raw, clean)`, for any number of frames. The file appears once the block ends well."""
    path = Path(path)
    check_output(path, source)
    writer = _scan_writer if path.suffix.lower() in SCAN_SUFFIXES else _array_writer
    return writer(path, source, model_id or "unknown")


@contextmanager
def _scan_writer(path: Path, source: Source, model_id: str) -> Iterator[Write]:
    from firmware_bridge.readers.attributes import MODEL_ID
    from firmware_bridge.readers.scans import draft_scan

    shape = source.frame_shape
    with draft_scan(path, source.info) as file:
        file.attrs[MODEL_ID] = model_id
        repeats, denoised = (
            file.create_dataset(
                name,
                (*lead, 0, *shape),
                source.dtype,
                maxshape=(*lead, None, *shape),
                chunks=(*lead, 1, *shape),
            )
            for name, lead in (("repeats", (1,)), ("denoised", ()))
        )
        count = 0

        def write(raw: np.ndarray, clean: np.ndarray) -> None:
            nonlocal count
            for dataset, frame, place in ((repeats, raw, (0, count)), (denoised, clean, (count,))):
                dataset.resize(count + 1, len(place) - 1)
                dataset.id.write_direct_chunk((*place, 0, 0), np.ascontiguousarray(frame, source.dtype).data)
            count += 1

        yield write
        _refuse_empty(path, count)


@contextmanager
def _array_writer(path: Path, source: Source, model_id: str) -> Iterator[Write]:
    """Frames wait on disk until their count is known, then go out with the source's own axes and scale."""
    save = {".npy": _save_npy, ".png": _save_png}.get(path.suffix.lower(), _save_tiff)
    layout = source.layout
    dtype = np.zeros(0, layout.dtype).real.dtype.newbyteorder("=")
    if save is _save_png and dtype not in (np.uint8, np.uint16):
        print(
            f"note: a PNG cannot hold {dtype}, so {path} is a 16-bit picture, black to white.",
            file=sys.stderr,
        )
        layout, dtype = replace(layout, scale=Scale()), np.dtype(np.uint16)
    elif layout.dtype.kind == "c":
        print(f"note: {path} holds magnitudes, since denoising keeps no phase.", file=sys.stderr)
    with atomic_output(path) as draft, tempfile.TemporaryFile(dir=draft.parent) as spool:

        def write(raw: np.ndarray, clean: np.ndarray) -> None:
            spool.write(np.ascontiguousarray(layout.scale.restore(clean, dtype)).data)

        yield write
        count = spool.tell() // (math.prod(source.frame_shape) * dtype.itemsize)
        _refuse_empty(path, count)
        sizes = _sizes(layout, count, source.frame_shape)
        counted = [axis for axis in sizes if axis not in SIDES]
        if save is _save_tiff and tuple(sizes)[-2:] != layout.sides:
            print(f"note: the pages of a TIFF are frames, so they come first in {path}.", file=sys.stderr)
            sizes = {axis: sizes[axis] for axis in (*counted, *layout.sides)}
        spooled = [*counted, *SIDES]
        array = flat_array(spool, 0, tuple(sizes[axis] for axis in spooled), dtype)
        pages = _pages(array, [spooled.index(axis) for axis in sizes])
        save(draft, tuple(sizes.values()), dtype, pages, model_id)


def _sizes(layout: Layout, count: int, frame_shape: tuple[int, int]) -> dict[str, int]:
    """The output's axes in order: just the source's own, if all of its frames were written."""
    if math.prod(layout.shape) == count * math.prod(frame_shape):
        return dict(zip(layout.axes, layout.shape, strict=True))
    sizes = dict(zip(FRAMES_FIRST, (count, *frame_shape), strict=True))
    axes = layout.axes if "frame" in layout.axes else ("frame", *layout.axes)
    return {axis: sizes[axis] for axis in axes if axis in sizes}


def _pages(array: Array, order: list[int]) -> Iterator[np.ndarray]:
    """The 2-D pages of `array.transpose(order)`."""
    outer = order[:-2]
    with closing(Planes(array, *order[-2:])) as planes:
        numbers = np.arange(planes.count).reshape([array.shape[axis] for axis in sorted(outer)])
        for number in numbers.transpose([sorted(outer).index(axis) for axis in outer]).flat:
            yield planes[int(number)]


def _refuse_empty(path: Path, count: int) -> None:
    if count == 0:
        raise UserError(f"No frame was denoised, so {path} was not written.")


def _save_npy(
    path: Path, shape: tuple[int, ...], dtype: np.dtype, pages: Iterator[np.ndarray], model: str
) -> None:
    from firmware_bridge.readers.npy import TRAILER

    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": dtype.str, "fortran_order": False, "shape": shape}
        )
        file.writelines(page.data for page in pages)
        file.write(TRAILER + model.encode())


def _save_tiff(
    path: Path, shape: tuple[int, ...], dtype: np.dtype, pages: Iterator[np.ndarray], model: str
) -> None:
    import tifffile

    from firmware_bridge.readers.tiff import SOFTWARE

    big = math.prod(shape) * dtype.itemsize > 2**32 - 2**27
    software = (SOFTWARE + model).encode("ascii", "replace")
    tifffile.imwrite(
        path, pages, shape=shape, dtype=dtype, photometric="minisblack", software=software, bigtiff=big
    )


def _save_png(
    path: Path, shape: tuple[int, ...], dtype: np.dtype, pages: Iterator[np.ndarray], model: str
) -> None:
    from PIL import Image, PngImagePlugin

    text = PngImagePlugin.PngInfo()
    text.add_text(MARK, model)
    picture = np.stack(list(pages)).squeeze()
    if picture.ndim > 2:
        raise UserError("A PNG holds one frame, but several were denoised. Write a .tif instead.")
    Image.fromarray(picture).save(path, pnginfo=text, compress_level=1)
