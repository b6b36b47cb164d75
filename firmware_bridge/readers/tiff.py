"""TIFF pictures and stacks, ImageJ's and OME's included."""

import logging
import math
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile
from firmware_bridge.readers.arrays import Pages, flat_array
from firmware_bridge.readers.axes import VOLUMES, Axes
from firmware_bridge.readers.colour import grey
from firmware_bridge.readers.marks import MARK, read_mark
from firmware_bridge.readers.stored import Stored, in_micrometres

MARK_TAG = 65108  # among those that TIFF leaves for private use
MARK_PREFIX = f"luswin-edge {MARK}="
_LOG_LOCK = threading.Lock()  # the log does not say which file is damaged


def read(path: Path, profile: Profile, resources: ExitStack) -> Stored:
    with _damage_as_error():
        tiff = resources.enter_context(tifffile.TiffFile(path))
        first = tiff.pages.first
        shape, read_page = _pages(path, tiff, resources)
    samples = _damage_as_error()(read_page)
    sides, dtype = (first.imagelength, first.imagewidth), np.dtype(first.dtype)
    # tifffile itself saves a stack of three or four frames as the colours of one picture.
    if first.axes.startswith("S") and tiff.is_shaped and np.diff(samples(0)[:3], axis=0).any():
        stack = first.samplesperpixel
        array = Pages((*shape, stack, *sides), dtype, lambda n: samples(n // stack)[n % stack])
    else:
        array = Pages((*shape, *sides), dtype, lambda n: _picture(path, first, samples(n), tiff.is_imagej))
    few_bits = dtype.kind == "u" and first.bitspersample < 8 * dtype.itemsize
    mark = str(first.tags.valueof(MARK_TAG) or first.software)  # the first release put it in Software
    return Stored(
        array,
        usual_axes=_named_axes(tiff),
        bits=first.bitspersample if few_bits else None,
        spacing_um=_spacing_um(tiff),
        marked=read_mark(mark.partition(MARK_PREFIX)[2]),
    )


def only_series(tiff: tifffile.TiffFile) -> tifffile.TiffPageSeries | None:
    first = tiff.pages.first
    # A stack that was saved page by page is as many series, which tifffile is slow to list.
    page_by_page = first.is_shaped and f'"shape": {list(first.shape)}' in first.description
    return tiff.series[0] if not page_by_page and len(tiff.series) == 1 else None


def full_pages(tiff: tifffile.TiffFile) -> list[tifffile.TiffPage | tifffile.TiffFrame]:
    """Without thumbnails."""
    return [page for page in tiff.pages if not (page.keyframe and page.keyframe.is_reduced)]


def _named_axes(tiff: tifffile.TiffFile) -> Axes | None:
    series = only_series(tiff)
    letters = series.axes.replace("S", "") if series else ""
    return VOLUMES[-len(letters) :] if letters in ("TZYX", "ZYX", "TYX") else None


def _spacing_um(tiff: tifffile.TiffFile) -> list[float | None]:
    """Only ImageJ and OME count: in other files, the resolution is a printer's."""
    if tiff.is_ome and tiff.ome_metadata:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        sizes = {} if pixels is None else pixels.attrib
        names = [f"PhysicalSize{letter}" for letter in "ZYX"]
        spacing = [in_micrometres(sizes.get(name), sizes.get(f"{name}Unit", "um")) for name in names]
    elif facts := tiff.imagej_metadata:
        across, down = (1 / count if count else None for count in tiff.pages.first.resolution)
        steps = {"zunit": facts.get("spacing"), "yunit": down, "unit": across}
        spacing = [in_micrometres(step, facts.get(unit, facts.get("unit"))) for unit, step in steps.items()]
    else:
        return []
    series = only_series(tiff)
    return spacing if series and "ZYX" in series.axes else spacing[1:]


def _pages(
    path: Path, tiff: tifffile.TiffFile, resources: ExitStack
) -> tuple[tuple[int, ...], Callable[[int], np.ndarray]]:
    """The shape that the pages form, and a reader of one page."""
    first = tiff.pages.first
    if (series := only_series(tiff)) is not None:
        shape = series.shape[: -len(first.shape)]
        if series.dataoffset is None:
            return shape, lambda number: series.asarray(key=number).reshape(first.shape)
        # Large ImageJ stacks list only their first page.
        dtype = series.dtype.newbyteorder(tiff.byteorder)
        file = resources.enter_context(path.open("rb"))
        flat = flat_array(file, series.dataoffset, (math.prod(shape), 1, first.size), dtype)
        return shape, lambda number: flat.page(number).reshape(first.shape).astype(series.dtype, copy=False)
    pages = [(page.index, page.shape, page.dtype) for page in full_pages(tiff)]
    if len({page[1:] for page in pages}) > 1:
        raise UserError(f"The pages of {path} differ in size or type. Save frames of one kind to a file.")
    return (len(pages),) * (len(pages) > 1), lambda number: tiff.pages[pages[number][0]].asarray()


def _picture(path: Path, page: tifffile.TiffPage, samples: np.ndarray, imagej: bool) -> np.ndarray:
    if "S" in page.axes:
        return grey(np.moveaxis(samples, page.axes.index("S"), -1), path)
    if imagej:  # whose palettes only change how values are shown
        return samples
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
        shades = grey(page.colormap.T[samples], path)
        return (shades >> 8 if page.colormap.max() > 255 and samples.itemsize == 1 else shades).astype(
            samples.dtype
        )
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and samples.dtype.kind == "u":
        return 2**page.bitspersample - 1 - samples
    return samples


@contextmanager
def _damage_as_error() -> Iterator[None]:
    """tifffile only logs that a stack or a tile is cut short, and goes on with what it found."""
    faults = []

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR or re.search("invalid page offset|corrupted", record.getMessage()):
            faults.append(record.getMessage())
        return False

    with _LOG_LOCK, ExitStack() as filters:
        for logger in map(logging.getLogger, ("tifffile", "tifffile.tifffile")):  # named so in older releases
            logger.addFilter(note)
            filters.callback(logger.removeFilter, note)
        yield
    if faults:
        raise EOFError(faults[0])
