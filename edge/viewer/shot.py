"""A frame as the page gets it: raw and denoised in 256 greys, with all that its labels say."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from firmware_bridge.frames import full_scale
from firmware_bridge.source import ScanInfo

Facts = dict[str, Any]  # `Frame` in page/types.d.ts
Band = tuple[int, int]  # the first depth, and the one after the last


@dataclass(eq=False, slots=True)
class Shot:
    pair: np.ndarray
    facts: Facts
    _band: Band | None = None
    _row: np.ndarray | None = None

    def row(self, band: Band) -> np.ndarray:
        """Its line of the en-face picture, kept while the band stays."""
        if self._row is None or band != self._band:
            self._row = band_means(self.pair[:, slice(*band)])
            self._band = band
        return self._row


def band_means(pair: np.ndarray) -> np.ndarray:
    return np.concatenate([cv2.reduce(picture, 0, cv2.REDUCE_AVG) for picture in pair])


def greys(pair: np.ndarray) -> np.ndarray:
    """A copy as row-major uint8."""
    out = np.empty(pair.shape, np.uint8)
    for picture, grey in zip(pair, out, strict=True):
        if picture.flags.c_contiguous:
            grey[...] = _bytes_of(picture)
        else:
            cv2.transpose(_bytes_of(picture.T), grey)
    return out


def _bytes_of(picture: np.ndarray) -> np.ndarray:
    if picture.dtype == np.uint8:
        return picture
    return cv2.addWeighted(picture, 255 / full_scale(picture.dtype), picture, 0, 0, dtype=cv2.CV_8U)


def shared_facts(info: ScanInfo, shape: tuple[int, ...], model_id: str, replayed: bool) -> Facts:
    """Those that are the same throughout an acquisition."""
    return {
        "subject": info.subject,
        "site": info.site,
        "shape": shape,
        "pixel_um": info.pixel_um,
        "simulated": info.simulated,
        "replayed": replayed,
        "model_id": model_id,
        "grain": info.grain,
        "compound": info.compound,
    }
