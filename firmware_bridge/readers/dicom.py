"""DICOM, of one frame or many. Only pixels and their spacing are read, never who the patient is."""

from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import cast

import numpy as np
import pydicom
from pydicom.pixels import get_decoder, iter_pixels
from pydicom.pixels.utils import get_nr_frames, pixel_dtype

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile
from firmware_bridge.readers.arrays import Pages, read_page, reading, scratch_file
from firmware_bridge.readers.colour import grey
from firmware_bridge.readers.stored import Stored, in_micrometres
from firmware_bridge.source import FRAMES_FIRST

ORDER_TAGS: list = ["SeriesInstanceUID", "InstanceNumber"]


def read(path: Path, profile: Profile, resources: ExitStack) -> Stored:
    header = pydicom.dcmread(path, stop_before_pixels=True)
    syntax = header.file_meta.TransferSyntaxUID
    if "Rows" not in header or header.PhotometricInterpretation == "PALETTE COLOR":
        raise UserError(f"{path} holds no grey pictures. Export the B-scans themselves, in grey.")
    if not get_decoder(syntax).is_available:
        raise UserError(
            f"{path} is {syntax.name}. Run pip install 'pylibjpeg[all]', or export it uncompressed."
        )
    count, sides = get_nr_frames(header, warn=False), (header.Rows, header.Columns)
    dtype, bits = pixel_dtype(header).newbyteorder("="), header.BitsStored
    frames = cast(Generator, iter_pixels(pydicom.dcmread(path) if syntax.is_deflated else path))
    resources.callback(frames.close)
    # pydicom is quick only from one frame to the next, so those it has passed are kept on disk.
    spool, spooled = resources.enter_context(scratch_file()), 0

    def page(number: int) -> np.ndarray:
        nonlocal spooled
        while spooled <= number:
            pixels = next(frames)
            pixels = grey(pixels, path) if pixels.ndim == 3 else pixels
            if header.PhotometricInterpretation == "MONOCHROME1":  # where zero is white
                pixels = 2**bits - 1 - pixels if dtype.kind == "u" else ~pixels
            spool.seek(spooled * pixels.nbytes)
            spool.write(np.ascontiguousarray(pixels, dtype).data)
            spooled += 1
        return read_page(spool, 0, number, sides, dtype)

    return Stored(
        Pages((count, *sides) if count > 1 else sides, dtype, page),
        bits=bits if dtype.kind == "u" and bits < header.BitsAllocated else None,
        usual_axes=FRAMES_FIRST,
        spacing_um=_spacing_um(header),
        series=str(header.get("SeriesInstanceUID", "")),
    )


def _spacing_um(header: pydicom.Dataset) -> list[float | None]:
    shared = (header.get("SharedFunctionalGroupsSequence") or [header])[0]
    measures = (shared.get("PixelMeasuresSequence") or [header])[0]
    spacing_mm = [measures.get("SpacingBetweenSlices"), *(measures.get("PixelSpacing") or (None, None))]
    return [in_micrometres(size, "mm") for size in spacing_mm]


def in_series_order(files: list[Path]) -> list[Path]:
    """Series by series, each by its instance numbers: the names of exported files mean nothing."""
    series: dict[str, list[tuple[int, Path]]] = {}
    for file in files:
        with reading(file):
            header = pydicom.dcmread(file, stop_before_pixels=True, specific_tags=ORDER_TAGS)
            number = int(header.get("InstanceNumber") or 0)
        series.setdefault(header.get("SeriesInstanceUID", ""), []).append((number, file))
    return [file for members in series.values() for _, file in sorted(members, key=lambda member: member[0])]
