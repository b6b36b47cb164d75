"""A result on its way into a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from firmware_bridge.source import ScanInfo


@dataclass(frozen=True)
class Stack:
    sizes: dict[str, int]  # by axis, in order
    dtype: np.dtype
    pages: Iterator[np.ndarray]  # its last two axes at a time
    info: ScanInfo
    template: Path | None  # the input, if it has the output's format
    name: str  # of the input's array

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())

    @property
    def spacing_um(self) -> list[float | None]:
        depth_um, aline_um = self.info.pixel_um or (None, None)
        known = {"frame": self.info.frame_um, "depth": depth_um, "aline": aline_um}
        return [known.get(axis) for axis in self.sizes]

    def whole(self) -> np.ndarray:
        array = np.empty(self.shape, self.dtype)
        for place, page in zip(array.reshape(-1, *self.shape[-2:]), self.pages, strict=True):
            place[...] = page
        return array
