"""One file of a recording, which opens whenever its writer is killed and however full the disk is.

HDF5 never touches the disk here. It lays the file out in memory, the space is reserved, and frames are
written straight to their places.
"""

import contextlib
import errno
import io
import math
import os
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from firmware_bridge.readers.recordings import Kind

SEGMENT_BYTES = 256 << 20
METADATA_BYTES = 32 << 10  # enough that all of it lies before the pixels
COPY_BYTES = 4 << 20
DRAFT_SUFFIX = ".part"


class Segment:
    def __init__(self, path: Path, kind: Kind, capacity: int) -> None:
        self.path, self.kind, self.capacity, self.count = path, kind, capacity, 0
        self._draft = path.with_name(f".{path.stem}{DRAFT_SUFFIX}")
        metadata, self._places = _lay_out(kind, capacity)
        self._file = os.open(self._draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            os.posix_fallocate(self._file, 0, metadata.file_size)
            self._write(metadata.getvalue(), 0)
        except OSError:
            self._release()
            raise

    @classmethod
    def largest(cls, path: Path, kind: Kind) -> "Segment":
        """As large as the disk allows, and if possible of whole groups of repeats."""
        capacity = max(1, SEGMENT_BYTES // frame_bytes(kind))
        while True:
            try:
                return cls(path, kind, capacity - capacity % kind.repeats or capacity)
            except OSError as error:
                capacity //= 2
                if not capacity or error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise

    @property
    def free_bytes(self) -> int:
        return (self.capacity - self.count) * frame_bytes(self.kind)

    def append(self, raw: np.ndarray, clean: np.ndarray | None, header: np.ndarray) -> None:
        for (offset, size), part in zip(self._places, (raw, clean, header, b"\1"), strict=True):
            if part is not None:
                self._write(np.ascontiguousarray(part), offset + self.count * size)
        if not self.count:
            self._draft.rename(self.path)
        self.count += 1

    def seal(self) -> None:
        """Get it onto the disk, without its unused end. That takes a while."""
        try:
            if 0 < self.count < self.capacity:
                with contextlib.suppress(OSError):  # no room for a copy: the valid marks tell the end
                    return self._replace_with_exact_copy()
            os.fdatasync(self._file)
            os.posix_fadvise(self._file, 0, 0, os.POSIX_FADV_DONTNEED)  # the cache counts against memory caps
        finally:
            self._release()

    def _replace_with_exact_copy(self) -> None:
        copy = Segment(self.path, self.kind, self.count)
        try:
            for (source, size), (target, _) in zip(self._places, copy._places, strict=True):
                for start in range(0, self.count * size, COPY_BYTES):
                    length = min(COPY_BYTES, self.count * size - start)
                    copy._write(os.pread(self._file, length, source + start), target + start)
            os.fdatasync(copy._file)
            copy._draft.replace(self.path)
        finally:
            copy._release()

    def _write(self, data: Any, offset: int) -> None:
        rest = np.frombuffer(data, np.uint8)
        while len(rest):
            written = os.pwrite(self._file, rest.data, offset)
            rest, offset = rest[written:], offset + written

    def _release(self) -> None:
        os.close(self._file)
        self._draft.unlink(missing_ok=True)


def frame_bytes(kind: Kind) -> int:
    return sum(math.prod(shape) * dtype.itemsize for shape, dtype in kind.datasets(1).values())


class _Metadata(io.BytesIO):
    """The start of an HDF5 file. It notes the file's full size instead of growing to it."""

    file_size = 0

    def truncate(self, size: int | None = None) -> int:
        self.file_size = size or 0
        return self.file_size


def _lay_out(kind: Kind, capacity: int) -> tuple[_Metadata, list[tuple[int, int]]]:
    """The file's metadata, and each dataset's offset and bytes a frame."""
    metadata, places = _Metadata(), []
    with h5py.File(metadata, "w", meta_block_size=METADATA_BYTES) as file:
        kind.write(file)
        for name, (shape, dtype) in kind.datasets(capacity).items():
            options = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            options.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            options.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
            datatype, space = h5py.h5t.py_create(dtype), h5py.h5s.create_simple(shape)
            dataset = h5py.h5d.create(file.id, name.encode(), datatype, space, options)
            places.append((dataset.get_offset(), dataset.get_storage_size() // capacity))
    return metadata, places
