"""Denoises the array of a layer, a frame at a time."""

import math
from collections.abc import Generator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from edge.denoiser import Denoiser
from edge.napari_plugin.doubts import check_scale
from edge.napari_plugin.reader import INFO, RUNS
from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile, load_profile
from firmware_bridge.scale import check_window, suggesting_window
from firmware_bridge.source import SIDES, ScanInfo


@dataclass(frozen=True)
class LayerOptions:
    engine: str | Path | None = None
    grain: float | None = None
    compound: int = 1
    profile: Path | None = None


@dataclass(frozen=True)
class CleanLayer:
    pixels: np.ndarray
    metadata: dict[str, Any]
    doubts: list[str]


def denoise_layer(
    data: Any, metadata: dict[str, Any], settings: LayerOptions
) -> Generator[float, None, CleanLayer]:
    """Yields the share that is done after each frame."""
    info: ScanInfo = metadata.get(INFO, ScanInfo())
    profile = _profile_for(metadata, settings.profile)
    order = _frames_last(data.ndim, profile)
    out = _room_for(data)
    frames = data if order == sorted(order) else data.transpose(order)
    results = out.transpose(order)
    count = math.prod(frames.shape[:-2])
    volumes = _volumes(frames.shape[:-2], metadata.get(RUNS))
    with Denoiser(
        settings.engine, grain=settings.grain, compound=settings.compound, profile=profile
    ) as denoiser:
        check_window(info.window_db, denoiser.model.window_db)
        with suggesting_window(denoiser.model.window_db):
            doubts = [] if profile else check_scale(data, info, is_scan=RUNS in metadata)
        cleans = denoiser.stream_volumes((np.asarray(frames[at]) for at in volume) for volume in volumes)
        for done, (at, clean) in enumerate(zip(np.ndindex(frames.shape[:-2]), cleans, strict=True), start=1):
            results[at] = clean
            yield done / count
    made = replace(info, denoised_by=denoiser.model.id, grain=denoiser.grain, compound=denoiser.compound)
    return CleanLayer(out, metadata | {INFO: made}, doubts)


def _profile_for(metadata: dict[str, Any], path: Path | None) -> Profile | None:
    """As in every command, a profile never sets a scan's layout, and is never applied twice."""
    profile = load_profile(path)
    if not profile or RUNS not in metadata:
        return profile
    return None if metadata[INFO].profiled else replace(profile, axes=None)


def _frames_last(dimensions: int, profile: Profile | None) -> list[int]:
    """The order of axes that ends in frame and the frame's two sides."""
    axes = profile.axes if profile else None
    if not axes or len(axes) != dimensions:
        return list(range(dimensions))
    return sorted(range(dimensions), key=lambda axis: (axes[axis] in SIDES, axes[axis] == "frame"))


def _room_for(data: Any) -> np.ndarray:
    dtype = np.empty(0, data.dtype).real.dtype  # a complex field comes back as amplitude
    needed = math.prod(data.shape) * dtype.itemsize
    if needed > (free := psutil.virtual_memory().available):
        raise UserError(
            f"The result needs {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are free. "
            "Denoise the file with edge-denoise, and open its result."
        )
    return np.empty(data.shape, dtype)


def _volumes(leading: tuple[int, ...], runs: list[range] | None) -> list[list[tuple[int, ...]]]:
    """The frames' indices in order, grouped as they may be compounded."""
    if not leading:
        return [[()]]
    if not runs or runs[-1].stop != leading[-1]:  # none were known, or the layer has been cut since
        runs = [range(leading[-1])]
    return [[(*outer, frame) for frame in run] for outer in np.ndindex(leading[:-1]) for run in runs]
