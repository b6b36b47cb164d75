"""MATLAB files: v7.3 is HDF5, and the others are scipy's. Axes are as MATLAB's size() gives them."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import h5py
import numpy as np
import scipy.io

from firmware_bridge.profile import Profile
from firmware_bridge.readers import hdf5
from firmware_bridge.readers.arrays import Array, Pages, Reversed, flat_array, unpacked
from firmware_bridge.readers.marks import MARK, read_mark
from firmware_bridge.readers.stored import Stored, choose_array

LOADED_PIXELS = 4 << 20  # scipy loads a variable whole, so larger ones are found in the file and streamed
NUMERIC = {"double", "single", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}
ELEMENT_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
COMPRESSED, HEADER_BYTES = 15, 128


def read(path: Path, profile: Profile, resources: ExitStack) -> Stored:
    if h5py.is_hdf5(path):
        file = resources.enter_context(h5py.File(path, "r"))
        dataset = hdf5.choose_dataset(path, file, profile.dataset, column_major=True)
        return Stored(Reversed(hdf5.as_numbers(dataset)), dataset.name, frames_often_last=True)
    variables = scipy.io.whosmat(str(path))
    is_v4 = scipy.io.matlab.matfile_version(str(path))[0] == 0
    if is_v4 and any(
        math.prod(shape) > path.stat().st_size for _, shape, kind in variables if kind in NUMERIC
    ):
        raise EOFError("it declares more numbers than it has bytes")
    structs = [name for name, shape, kind in variables if kind == "struct" and shape == (1, 1)]
    fields = dict(_fields(_load(path, structs, simplify_cells=True))) if structs else {}
    shapes = {name: shape for name, shape, kind in variables if kind in NUMERIC}
    name = choose_array(path, shapes | {name: array.shape for name, array in fields.items()}, profile.dataset)
    if name in fields:
        array: Array = fields[name]
    elif math.prod(shapes[name]) <= LOADED_PIXELS or is_v4:
        array = _load(path, [name])[name]
    else:
        position = [variable[0] for variable in variables].index(name)
        array = Reversed(
            _stream(resources.enter_context(path.open("rb")), position, shapes[name][::-1], resources)
        )
    is_marked = any(variable[0] == MARK for variable in variables)
    mark = str(_load(path, [MARK], simplify_cells=True)[MARK]) if is_marked else ""
    return Stored(array, name, frames_often_last=True, marked=read_mark(mark))


def _load(path: Path, names: list[str], simplify_cells: bool = False) -> dict:
    return scipy.io.loadmat(str(path), variable_names=names, simplify_cells=simplify_cells)


def _fields(struct_: dict, prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct_.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}/")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "uifc":
            yield prefix + name, value


def _stream(file: IO[bytes], position: int, shape: tuple[int, ...], resources: ExitStack) -> Pages:
    """A v5 variable is a tagged element that holds flags, sizes, name, real part and imaginary part."""
    order = "<" if file.read(HEADER_BYTES).endswith(b"IM") else ">"

    def next_element() -> tuple[int, int, int]:
        """Steps over an element, and gives its type and where its content starts and ends."""
        kind, size = struct.unpack(order + "II", file.read(8))
        start, size = file.tell(), 0 if kind >> 16 else size  # up to four bytes lie inside their tag
        return kind, start, file.seek(size + (0 if kind == COMPRESSED else -size % 8), io.SEEK_CUR)

    kind, start, end = [next_element() for _ in range(position + 1)][-1]
    file.seek(start)
    if kind == COMPRESSED:
        file = unpacked(_inflate(file), resources)
        _, start, end = next_element()
        file.seek(start)
    elements = []
    while file.tell() < end:
        elements.append(next_element())
    real, *imaginary = (
        flat_array(file, start, shape, np.dtype(order + ELEMENT_TYPES[kind]))
        for kind, start, _ in elements[3:]
    )
    if not imaginary:
        return real
    dtype = np.result_type(real.dtype, imaginary[0].dtype, np.complex64)
    return Pages(shape, dtype, lambda n: (real.page(n) + 1j * imaginary[0].page(n)).astype(dtype, copy=False))


def _inflate(file: IO[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    while not inflater.eof:
        if not (block := file.read(1 << 15)):  # small, since zeros inflate a thousandfold
            raise EOFError("it ends early")
        yield inflater.decompress(block)
