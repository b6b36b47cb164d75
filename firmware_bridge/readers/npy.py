"""NumPy .npy and .npz."""

import math
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile
from firmware_bridge.readers.arrays import Reversed, blocks, flat_array, unpacked
from firmware_bridge.readers.marks import MARK, read_mark
from firmware_bridge.readers.stored import Stored, choose_array

TRAILER = f"\n{MARK}=".encode()  # after the pixels, where numpy does not look


def read(path: Path, profile: Profile, resources: ExitStack) -> Stored:
    file: IO[bytes] = resources.enter_context(path.open("rb"))
    if path.suffix.lower() == ".npz":
        with zipfile.ZipFile(file) as archive:
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            shapes = {name.removesuffix(".npy"): _header(archive.open(name))[0] for name in names}
            member = archive.open(choose_array(path, shapes, profile.dataset) + ".npy")
            file = unpacked(blocks(member), resources)
    shape, column_major, dtype = _header(file)
    if dtype.hasobject:
        raise UserError(
            f"{path} holds pickled Python objects, which are never loaded. Save one numeric array."
        )
    start = file.tell()
    array = flat_array(file, start, shape[::-1] if column_major else shape, dtype)
    file.seek(start + math.prod(shape) * dtype.itemsize)
    marked = read_mark(file.read(4096).partition(TRAILER)[2].decode())
    # Column-major files mostly come from MATLAB.
    return Stored(Reversed(array) if column_major else array, frames_often_last=column_major, marked=marked)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    short = npy_format.read_magic(file) == (1, 0)
    return npy_format.read_array_header_1_0(file) if short else npy_format.read_array_header_2_0(file)
