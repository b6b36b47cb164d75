"""Scans and recordings as napari's layers."""

import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from edge.napari_plugin.frames import LazyFrames
from firmware_bridge.frames import full_scale
from firmware_bridge.readers import open_source
from firmware_bridge.readers.formats import SCAN_SUFFIXES
from firmware_bridge.readers.recordings import is_recording
from firmware_bridge.source import Source

LayerData = tuple[Any, dict[str, Any], str]
INFO, RUNS = "luswin_info", "luswin_runs"  # a layer's metadata: its source's `info` and `runs`
SKIPPED_AT_MOST = 256  # frames at the start of a recording that live mode may have left without a result


def find_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Declines other folders, and files opened as one stack, so that napari asks another plugin."""
    if isinstance(path, list):
        return None
    ours = is_recording(Path(path)) if Path(path).is_dir() else Path(path).suffix.lower() in SCAN_SUFFIXES
    return read_layers if ours else None


def read_layers(path: str) -> list[LayerData]:
    """The raw frames, then the truth and the stored result where there are such."""
    source = open_source(path)
    file = _OpenFile(source)
    if source.repeat_count > 1:
        layers = [_layer(source, "", file.raw, source.dtype, source.repeat_count)]
    else:
        layers = [_layer(source, "", partial(file.raw, 0), source.dtype)]
    if source.has_truth:
        layers.append(_layer(source, "truth", file.truth, np.float32))
        layers[-1][1]["visible"] = False
    stored = map(source.read_denoised, range(min(source.frame_count, SKIPPED_AT_MOST)))
    if (first := next((frame for frame in stored if frame is not None), None)) is not None:
        layers.append(_layer(source, "denoised", file.denoised, first.dtype))
    return layers


class _OpenFile:
    """Closes the source with its last layer, since other programs cannot replace a file that is open."""

    def __init__(self, source: Source) -> None:
        self._source = source
        weakref.finalize(self, source.close)

    def raw(self, repeat: int, frame: int) -> np.ndarray:
        return self._source.read(repeat, frame)

    def truth(self, frame: int) -> np.ndarray:
        return self._source.read_truth(frame)

    def denoised(self, frame: int) -> np.ndarray:
        """Black where live mode skipped the frame."""
        clean = self._source.read_denoised(frame)
        return np.zeros(self._source.frame_shape, bool) if clean is None else clean


def _layer(
    source: Source, role: str, read: Callable[..., np.ndarray], dtype: DTypeLike, *repeats: int
) -> LayerData:
    info = source.info
    frames = LazyFrames(read, (*repeats, source.frame_count, *source.frame_shape), dtype)
    sizes_um = (None, info.frame_um, *(info.pixel_um or (None, None)))[-frames.ndim :]
    options = {
        "name": " ".join(filter(None, [source.path.stem, role, "(simulated)" * info.simulated])),
        "axis_labels": ("repeat", "frame", "depth", "A-line")[-frames.ndim :],
        "scale": [size or 1.0 for size in sizes_um],
        "units": ["um" if size else "pixel" for size in sizes_um],
        "contrast_limits": (0.0, full_scale(dtype)),
        "rgb": False,
        "metadata": {INFO: info, RUNS: source.runs},
    }
    return frames, options, "image"
