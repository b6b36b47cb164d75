"""Arrays that stay on disk, and how to take 2-D planes from them in bounded memory and linear time."""

import itertools
import math
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np

from firmware_bridge.errors import NO_ROOM, UserError

SLAB_BYTES = 32 << 20
Key = tuple[slice, ...]


class Array(Protocol):
    """What numpy and h5py arrays share. Those with `chunks` read a whole chunk to give any part of it."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, key: Any, /) -> np.ndarray: ...


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Format libraries meet a damaged file with errors of every kind."""
    try:
        yield
    except (UserError, PermissionError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            raise UserError(
                f"{path} has to be unpacked in {tempfile.gettempdir()}, which has no room for it "
                f"({error.strerror}). Make room there, or set TMPDIR to another folder."
            ) from error
        raise UserError(
            f"{path} could not be read ({error}). It may be cut short, damaged, still being written "
            "or of another format than its name says. Copy or export it again."
        ) from error


@dataclass
class Pages:
    """An array that is read a page, its last two axes, at a time."""

    shape: tuple[int, ...]
    dtype: np.dtype
    page: Callable[[int], np.ndarray]

    @property
    def chunks(self) -> tuple[int, ...]:
        return (*(1 for _ in self.shape[:-2]), *self.shape[-2:])

    def __getitem__(self, key: Key) -> np.ndarray:
        spans = [range(size)[part] for size, part in zip(self.shape, key, strict=True)]
        numbers = [0]
        for size, span in zip(self.shape[:-2], spans, strict=False):
            numbers = [number * size + index for number in numbers for index in span]
        pages = [self.page(number)[key[-2:]] for number in numbers]
        return (pages[0] if len(pages) == 1 else np.array(pages, self.dtype)).reshape(
            [len(span) for span in spans]
        )


def flat_array(file: IO[bytes], offset: int, shape: tuple[int, ...], dtype: np.dtype) -> Pages:
    """C-ordered pixels in a file. Not mapped, since mapped pages would count as our memory."""
    missing = offset + math.prod(shape) * dtype.itemsize - file.seek(0, os.SEEK_END)
    if missing > 0:
        raise EOFError(f"its last {missing:,} bytes are missing")
    return Pages(shape, dtype, lambda number: read_page(file, offset, number, shape[-2:], dtype))


def read_page(file: Any, offset: int, number: int, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    page = np.empty(shape, dtype)
    file.seek(offset + number * page.nbytes)
    if file.readinto(page.view(np.uint8)) != page.nbytes:
        raise EOFError("it ends early")
    return page


@contextmanager
def scratch_file(folder: Path | None = None) -> Iterator[IO[bytes]]:
    """Private, and gone once it is closed."""
    file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    try:
        yield file
    finally:
        with suppress(OSError):  # a full disk has been reported by the write that met it
            file.close()


def blocks(file: Any) -> Iterator[bytes]:
    return iter(lambda: file.read(1 << 20), b"")


def unpacked(content: Iterator[bytes], resources: ExitStack) -> IO[bytes]:
    """A temporary copy of a compressed stream, in which seeking is cheap."""
    copy = resources.enter_context(scratch_file())
    copy.writelines(content)
    copy.seek(0)
    return copy


class Reversed:
    """A column-major array, with its axes as its author saw them."""

    def __init__(self, array: Array) -> None:
        self._array = array
        self.shape, self.dtype, self.chunks = array.shape[::-1], array.dtype, _chunks(array)[::-1]

    def __getitem__(self, key: Key) -> np.ndarray:
        return self._array[key[::-1]].T


class Planes:
    """The planes along two axes of an array, numbered in C order over the other axes.

    Where a chunk holds parts of several planes, each chunk is still read once: its planes are
    laid out in a private temporary file on first use.
    """

    def __init__(self, array: Array, rows: int, columns: int, scratch: Path | None = None) -> None:
        self._array, self._chunks = array, _chunks(array)
        self._others = [axis for axis in range(len(array.shape)) if axis not in (rows, columns)]
        self._counts = [array.shape[axis] for axis in self._others]
        self.count, self.shape = math.prod(self._counts), (array.shape[rows], array.shape[columns])
        # Slabs are cut along the axis that is chunked more finely.
        self._sides = sorted((rows, columns), key=lambda axis: self._chunks[axis] / max(1, array.shape[axis]))
        self._turned = self._sides[0] != rows
        self._spread = any(min(self._chunks[axis], array.shape[axis]) > 1 for axis in self._others)
        self._spill: IO[bytes] | None = None
        self._scratch, self._resources = scratch, ExitStack()
        self._spilled: set[int] = set()

    def __getitem__(self, number: int) -> np.ndarray:
        place = np.unravel_index(number, self._counts) if self._counts else ()
        if not self._spread:
            plane = self._slab([range(index, index + 1) for index in place], slice(None))[0]
        else:
            if number not in self._spilled:
                self._unpack(place)
            shape = tuple(self._array.shape[axis] for axis in self._sides)
            plane = read_page(self._spill, 0, number, shape, self._array.dtype)
        return np.ascontiguousarray(plane.T if self._turned else plane)

    def close(self) -> None:
        self._resources.close()

    def _slab(self, spans: list[range], lines: slice) -> np.ndarray:
        key = [slice(None)] * len(self._array.shape)
        key[self._sides[0]] = lines
        for axis, span in zip(self._others, spans, strict=True):
            key[axis] = slice(span.start, span.stop)
        slab = self._array[tuple(key)].transpose(*self._others, *self._sides)
        return slab.reshape(-1, *slab.shape[-2:])

    def _unpack(self, place: tuple) -> None:
        """Spill every plane that shares chunks with the one at `place`."""
        self._spill = self._spill or self._resources.enter_context(scratch_file(self._scratch))
        spans = []
        for axis, index in zip(self._others, place, strict=True):
            start = index - index % self._chunks[axis]
            spans.append(range(start, min(start + self._chunks[axis], self._array.shape[axis])))
        numbers = [int(np.ravel_multi_index(index, self._counts)) for index in itertools.product(*spans)]
        lines, width = (self._array.shape[axis] for axis in self._sides)
        line_bytes, step = width * self._array.dtype.itemsize, self._chunks[self._sides[0]]
        step *= max(1, SLAB_BYTES // (step * line_bytes * len(numbers)))
        for start in range(0, lines, step):
            slab = self._slab(spans, slice(start, start + step))
            for number, part in zip(numbers, slab, strict=True):
                self._spill.seek((number * lines + start) * line_bytes)
                self._spill.write(np.ascontiguousarray(part, self._array.dtype).data)
        self._spilled.update(numbers)


def _chunks(array: Array) -> tuple[int, ...]:
    if isinstance(array, np.ndarray):
        return (1,) * array.ndim
    return getattr(array, "chunks", None) or (*(1 for _ in array.shape[:-2]), *array.shape[-2:])
