"""NIfTI. Its fastest axis comes last, as in NumPy and SimpleITK, so nibabel shows the axes reversed."""

import gzip
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import nibabel
import numpy as np

from firmware_bridge.profile import Profile
from firmware_bridge.readers.arrays import Pages, blocks, flat_array, unpacked
from firmware_bridge.readers.marks import MARK, read_mark
from firmware_bridge.readers.stored import Stored, in_micrometres, unless_unset

MARK_PREFIX = f"{MARK}=".encode()  # in a comment extension


def read(path: Path, profile: Profile, resources: ExitStack) -> Stored:
    image: Any = nibabel.load(path, mmap=False)
    header, pixels = image.header, image.dataobj
    file: IO[bytes] = resources.enter_context(path.open("rb"))
    if path.suffix.lower() == ".gz":
        file = unpacked(blocks(gzip.GzipFile(fileobj=file)), resources)
    array = flat = flat_array(file, pixels.offset, pixels.shape[::-1], pixels.dtype)
    if (pixels.slope, pixels.inter) != (1, 0):
        slope, offset = np.float32(pixels.slope), np.float32(pixels.inter)
        array = Pages(flat.shape, np.result_type(flat.dtype, "f4"), lambda n: flat.page(n) * slope + offset)
    spacing = [in_micrometres(step, header.get_xyzt_units()[0]) for step in header.get_zooms()[:3]]
    marks = [extension.get_content() for extension in header.extensions if is_mark(extension)]
    marked = read_mark(marks[0].removeprefix(MARK_PREFIX).decode() if marks else "")
    return Stored(array, spacing_um=unless_unset(spacing[::-1]), marked=marked)


def is_mark(extension: Any) -> bool:
    return extension.get_code() == 6 and extension.get_content().startswith(MARK_PREFIX)
