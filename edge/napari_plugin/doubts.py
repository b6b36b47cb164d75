"""The questions that every command asks about a file's pixels, asked about a layer's."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from firmware_bridge.frames import check_shape
from firmware_bridge.readers.doubts import doubts_about, refuse_doubtful_scale
from firmware_bridge.scale import Scale, indented
from firmware_bridge.source import FRAMES_FIRST, Layout, ScanInfo, Source


def check_scale(data: Any, info: ScanInfo, is_scan: bool) -> list[str]:
    """Refuses what needs a profile, and returns lesser doubts. napari's own contrast would hide them all."""
    check_shape(data.shape[-2:])
    layer = _Layer(data, info, is_scan)
    if not is_scan:
        refuse_doubtful_scale(layer)
    doubts = doubts_about(layer).values()
    return [f"{cause} If so, choose a profile that says:\n{indented(lines)}" for cause, lines in doubts]


class _Layer(Source):
    def __init__(self, data: Any, info: ScanInfo, is_scan: bool) -> None:
        self._data = data
        self._is_scan = is_scan
        self.path = Path("The layer")
        self.info = info
        self.repeat_count = 1
        self.frame_count = math.prod(data.shape[:-2])
        self.frame_shape = data.shape[-2:]
        self.dtype = np.dtype(data.dtype)

    @property
    def layout(self) -> Layout:
        return Layout((), FRAMES_FIRST, self.dtype, Scale(), self._is_scan)

    def read_stored(self, repeat: int, frame: int) -> np.ndarray:
        return np.asarray(self._data[np.unravel_index(frame, self._data.shape[:-2])])

    def read(self, repeat: int, frame: int) -> np.ndarray:
        return Scale().apply(self.read_stored(repeat, frame), str(self.path))

    def close(self) -> None:
        pass
