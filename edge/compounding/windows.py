"""Which frames are a frame's neighbours."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, repeat
from numbers import Integral
from typing import NamedTuple

import numpy as np

from edge.compounding.blend import blend
from edge.compounding.look import Look
from firmware_bridge.errors import UserError

MOST_FRAMES = 15


class Window(NamedTuple):
    frame: np.ndarray
    centre: Look | None = None
    neighbours: tuple[tuple[Look, float], ...] = ()  # each with the most that it may weigh

    def compounded(self) -> np.ndarray:
        """What the network is given: the frame itself, or its average with its neighbours."""
        if not (self.centre and self.neighbours):
            return self.frame
        depth, alines = self.frame.shape
        return blend(self.centre, self.neighbours)[:depth, :alines]


def checked_count(count: int) -> int:
    if not (isinstance(count, Integral) and 1 <= count <= MOST_FRAMES):
        raise UserError(f"Compound a whole number of frames, from 1 (off) to {MOST_FRAMES}, not {count!r}.")
    return int(count)


def centred_windows(frames: Iterable[np.ndarray], count: int) -> Iterator[Window]:
    """An even count stays centred by taking half of a frame at each end."""
    if count == 1:
        yield from map(Window, frames)
        return
    reach = count // 2
    shares = [min(1, (count + 1) / 2 - abs(away)) for away in range(-reach, reach + 1)]
    for _, alike in groupby(frames, key=lambda frame: (frame.shape, frame.dtype)):
        near: deque[tuple[np.ndarray, Look] | None] = deque(repeat(None, len(shares)), len(shares))
        for newest in chain(_with_looks(alike), repeat(None, reach)):
            near.append(newest)
            if middle := near[reach]:
                pairs = zip(near, shares, strict=True)
                yield Window(
                    *middle, tuple((one[1], share) for one, share in pairs if one and one is not middle)
                )


def _with_looks(frames: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, Look]]:
    look = None
    for frame in frames:
        look = Look(frame, look)
        yield frame, look


class Past:
    """The last frames of one live stream."""

    def __init__(self, count: int) -> None:
        self._looks: deque[Look] = deque(maxlen=count - 1)
        self._shares = [1 - (age / count) ** 2 for age in range(1, count)]  # a window to one side lags
        self._kind: object = None

    def window(self, frame: np.ndarray, volume: object) -> Window:
        if not self._looks.maxlen:
            return Window(frame)
        kind = (volume, frame.shape, frame.dtype)
        if kind != self._kind:
            self.forget()
            self._kind = kind
        look = Look(frame, self._looks[0] if self._looks else None)
        window = Window(frame, look, tuple(zip(self._looks, self._shares, strict=False)))
        self._looks.appendleft(look)
        return window

    def forget(self) -> None:
        self._looks.clear()
