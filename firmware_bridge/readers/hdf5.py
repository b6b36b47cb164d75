"""HDF5 files other than scan files."""

import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile
from firmware_bridge.readers.arrays import Key
from firmware_bridge.readers.attributes import MODEL_ID, read_info
from firmware_bridge.readers.stored import Stored, choose_array
from firmware_bridge.source import FRAMES_FIRST

COMPLEX_FIELDS = ("real", "imag")  # as MATLAB names them
LARGEST_CHUNK_BYTES = 1 << 30  # HDF5 holds a chunk in memory, whole
SMALL_BYTES, MOST_PACKING = 128 << 20, 200  # speckle packs to a half or so, and zeros to a thousandth


def read(path: Path, profile: Profile, resources: ExitStack) -> Stored:
    file = resources.enter_context(h5py.File(path, "r"))
    dataset = choose_dataset(path, file, profile.dataset)
    stored = Stored(as_numbers(dataset), dataset.name)
    if dataset.name == "/denoised" and MODEL_ID in file.attrs:
        stored.marked = replace(read_info(file), denoised_by=str(file.attrs[MODEL_ID]))
        stored.usual_axes = FRAMES_FIRST
    return stored


def checked(dataset: h5py.Dataset) -> h5py.Dataset:
    """Refuses sizes that a header declares but that no memory, or the file itself, could hold."""
    path = Path(dataset.file.filename)
    chunk_bytes = math.prod(dataset.chunks or (1,)) * dataset.dtype.itemsize
    lies_elsewhere = dataset.is_virtual or dataset.external
    declared, size = max(chunk_bytes, 0 if lies_elsewhere else dataset.nbytes), path.stat().st_size
    if declared > max(SMALL_BYTES, MOST_PACKING * size):
        raise UserError(
            f"{path} has {size:,} bytes, but declares {declared:,} for {dataset.name} or one chunk of it. "
            "It is damaged or was never filled. Export it again."
        )
    if chunk_bytes > LARGEST_CHUNK_BYTES:
        raise UserError(
            f"{dataset.name} in {path} is stored in chunks of {chunk_bytes:,} bytes, and the limit is "
            f"{LARGEST_CHUNK_BYTES:,}. Save it again with a frame to a chunk."
        )
    return dataset


def choose_dataset(
    path: Path, file: h5py.File, wanted: str | None, column_major: bool = False
) -> h5py.Dataset:
    shapes = {}

    def note(name: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and item.shape and as_numbers(item).dtype.kind in "uifc":
            shapes[name] = item.shape[::-1] if column_major else item.shape

    file.visititems(note)
    return checked(file[choose_array(path, shapes, wanted)])


class _Complex:
    def __init__(self, dataset: h5py.Dataset) -> None:
        self._dataset, self.shape, self.chunks = dataset, dataset.shape, dataset.chunks
        self.dtype = np.result_type(dataset.dtype["real"], np.complex64)

    def __getitem__(self, key: Key) -> np.ndarray:
        parts = self._dataset[key]
        return (parts["real"] + 1j * parts["imag"]).astype(self.dtype, copy=False)


def as_numbers(dataset: h5py.Dataset) -> h5py.Dataset | _Complex:
    return _Complex(dataset) if dataset.dtype.names == COMPLEX_FIELDS else dataset
