"""Arrays as a scanner gives them, to frames and back, by its profile."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.profile import AXES, Profile
from firmware_bridge.scale import Clipping, check_window, suggesting_window
from firmware_bridge.source import SIDES

Volumes = Iterable[Iterable[np.ndarray]]


class Scanner:
    def __init__(self, profile: Profile, model_window_db: Sequence[float] | None) -> None:
        check_window(profile.window_db, model_window_db)
        self.profile = profile
        self._model_window_db = model_window_db

    def arranged(self, pixels: np.ndarray) -> np.ndarray:
        """A view with its axes in our order."""
        declared = self.profile.axes
        if not declared:
            return pixels
        axes = declared
        if pixels.ndim == 2:
            axes = tuple(axis for axis in axes if axis in SIDES)
        elif pixels.ndim == 3 and len(axes) == 2:
            axes = ("frame", *axes)
        if len(axes) != pixels.ndim:
            raise UserError(
                f"This array has shape {pixels.shape}, but the profile's axes are {', '.join(declared)}. "
                "Give an array with those axes, or one frame of it."
            )
        return pixels.transpose([axes.index(axis) for axis in AXES if axis in axes])

    def read(self, pixels: np.ndarray, clipping: Clipping) -> np.ndarray:
        """New frames, in our order of axes."""
        pixels = self.arranged(pixels)
        scale = replace(self.profile, clipping=clipping)
        frames = np.empty(pixels.shape, scale.frame_dtype(pixels.dtype))
        with suggesting_window(self._model_window_db):
            for index in np.ndindex(pixels.shape[:-2]):
                name = f"Frame {index[-1]} of the stack" if index else "The frame"
                frames[index] = scale.apply(pixels[index], name)
        return frames

    def write(self, frames: np.ndarray, out: np.ndarray) -> np.ndarray:
        arranged = self.arranged(out)
        for index in np.ndindex(frames.shape[:-2]):
            arranged[index] = self.profile.restore(frames[index], out.dtype)
        return out

    def volumes_of(self, frames: np.ndarray) -> list[np.ndarray]:
        """Views of what was read, one for each repeat, which compounding keeps apart."""
        repeats = self.profile.repeats
        if frames.ndim == 4 and self.profile.axes:
            return list(frames)
        if frames.ndim != 3 or not repeats or len(frames) % repeats:
            return [frames]
        if self.profile.repeat_order == "consecutive":
            return [frames[repeat::repeats] for repeat in range(repeats)]
        return np.split(frames, repeats)

    def stream(
        self, denoise: Callable[[Volumes], Iterator[np.ndarray]], volumes: Volumes
    ) -> Iterator[np.ndarray]:
        outs: deque[np.ndarray] = deque()

        def frames_of(volume: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
            clipping = Clipping()
            for pixels in map(np.asarray, volume):
                outs.append(np.empty(pixels.shape, pixels.real.dtype))
                yield self.read(pixels, clipping)
            clipping.check()

        for clean in denoise(map(frames_of, volumes)):
            yield self.write(clean, outs.popleft())
