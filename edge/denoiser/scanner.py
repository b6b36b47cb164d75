"""Arrays as a scanner gives them, to frames and back, by its profile."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.profile import AXES, Profile
from firmware_bridge.scale import Clipping
from firmware_bridge.source import SIDES

Volumes = Iterable[Iterable[np.ndarray]]


def arranged(pixels: np.ndarray, profile: Profile) -> np.ndarray:
    """A view with its axes in our order."""
    if not profile.axes:
        return pixels
    axes = profile.axes
    if pixels.ndim == 2:
        axes = tuple(axis for axis in axes if axis in SIDES)
    elif pixels.ndim == 3 and len(axes) == 2:
        axes = ("frame", *axes)
    if len(axes) != pixels.ndim:
        raise UserError(
            f"This array has shape {pixels.shape}, but the profile's axes are {', '.join(profile.axes)}. "
            "Give an array with those axes, or one frame of it."
        )
    return pixels.transpose([axes.index(axis) for axis in AXES if axis in axes])


def read_frames(pixels: np.ndarray, profile: Profile) -> np.ndarray:
    """From `arranged` pixels. As for a file, a window that misses the picture is refused."""
    profile = replace(profile, clipping=Clipping())
    frames = np.empty(pixels.shape, profile.frame_dtype(pixels.dtype))
    for index in np.ndindex(pixels.shape[:-2]):
        name = f"Frame {index[-1]} of the stack" if index else "The frame"
        frames[index] = profile.apply(pixels[index], name)
    profile.clipping.check()
    return frames


def volumes_of(frames: np.ndarray, profile: Profile) -> list[np.ndarray]:
    """Views of `read_frames`' result, one for each repeat, which compounding keeps apart."""
    if frames.ndim == 4 and profile.axes:
        return list(frames)
    if frames.ndim != 3 or not profile.repeats or len(frames) % profile.repeats:
        return [frames]
    if profile.repeat_order == "consecutive":
        return [frames[repeat :: profile.repeats] for repeat in range(profile.repeats)]
    return np.split(frames, profile.repeats)


def write_frames(frames: np.ndarray, profile: Profile, out: np.ndarray) -> None:
    for index in np.ndindex(frames.shape[:-2]):
        out[index] = profile.restore(frames[index], out.dtype)


def stream_through(
    denoise: Callable[[Volumes], Iterator[np.ndarray]], volumes: Volumes, profile: Profile
) -> Iterator[np.ndarray]:
    outs: deque[np.ndarray] = deque()

    def frames_of(volume: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        scale = replace(profile, clipping=Clipping())
        for pixels in map(np.asarray, volume):
            outs.append(np.empty(pixels.shape, pixels.real.dtype))
            yield scale.apply(arranged(pixels, profile))
        scale.clipping.check()

    for clean in denoise(map(frames_of, volumes)):
        out = outs.popleft()
        write_frames(clean, profile, arranged(out, profile))
        yield out
