"""A source's frames as an array that napari can show, however long the recording."""

import math
from collections.abc import Callable
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

_READING = Lock()  # napari draws in one thread while another denoises, and a source serves one at a time


class LazyFrames:
    """Reads only the frames that are indexed. Dask would build a task for each frame at every slice."""

    def __init__(self, read: Callable[..., np.ndarray], shape: tuple[int, ...], dtype: DTypeLike) -> None:
        """`read` takes an index for each axis before depth and A-line."""
        self._read = read
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self.ndim = len(shape)
        self.size = math.prod(shape)
        self._numbers = np.arange(math.prod(shape[:-2])).reshape(shape[:-2])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        parts = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(part, int | np.integer | slice) for part in parts):
            raise TypeError("Index these frames with integers and slices, or load them with numpy.asarray.")
        numbers = self._numbers[parts[: self._numbers.ndim]]
        within = parts[self._numbers.ndim :]
        piece = np.empty(self.shape[-2:], bool)[within]
        out = np.empty(numbers.shape + piece.shape, self.dtype)
        for index, number in np.ndenumerate(numbers):
            with _READING:
                out[index] = self._read(*map(int, np.unravel_index(number, self._numbers.shape)))[within]
        return out

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)
