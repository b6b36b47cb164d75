"""A model on the CPU in bounded memory: a large frame goes through it in overlapping tiles."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from edge.denoiser.pixels import FLOAT, convert
from edge.engines import Engine
from firmware_bridge.frames import Shape

MOST_PIXELS = 1280**2  # in one pass, in which the shipped model takes up to 550 bytes for each
# Tiles start where the widest windows of a three-level LUSwin do, and a cut changes its result for 244
# pixels. So its tiles agree exactly near their border. Other models' may not, and are faded far more widely.
PERIOD, MARGIN = 128, 256
NARROW_FADE, WIDE_FADE = 8, 128  # to each side of a border


class Cut(NamedTuple):
    """Tiles of one length along one axis, so that the engine compiles a single size."""

    length: int
    starts: tuple[int, ...]

    def weights(self, fade: int) -> np.ndarray:
        """(tile, pixel of the tile): each tile's share in the result."""
        places = np.arange(self.starts[-1] + self.length) + 0.5
        begun = [np.clip((places - start - MARGIN + fade) / (2 * fade), 0, 1) for start in self.starts[1:]]
        shares = -np.diff([np.ones_like(places), *begun, np.zeros_like(places)], axis=0)
        own = [share[start : start + self.length] for share, start in zip(shares, self.starts, strict=True)]
        return np.array(own, FLOAT)


def cuts_of(side: int) -> list[Cut]:
    """The ways to cover an axis. Each tile has a margin of whole periods beyond its share."""
    cuts = [Cut(side, (0,))]
    for last_start in range(PERIOD, side - 2 * MARGIN - PERIOD + 1, PERIOD):
        length = side - last_start
        stride = length // PERIOD * PERIOD - 2 * MARGIN
        cuts.append(Cut(length, (*range(0, last_start, stride), last_start)))
    return cuts


def cheapest_cuts(shape: Shape) -> tuple[Cut, Cut]:
    pairs = itertools.product(cuts_of(shape[0]), cuts_of(shape[1]))
    fitting = (pair for pair in pairs if pair[0].length * pair[1].length <= MOST_PIXELS)
    return min(fitting, key=lambda pair: math.prod(cut.length * len(cut.starts) for cut in pair))


class TiledEngine:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.model = engine.model
        self.frame_shapes = engine.frame_shapes
        self.name = engine.name
        self.device = engine.device
        kinds = [step["kind"] for step in engine.model.steps]
        self._fade = NARROW_FADE if kinds and kinds.count("merge") < 3 else WIDE_FADE
        self._cuts: tuple[Cut, Cut] | None = None

    def prepare(self, shape: Shape, dtype: np.dtype) -> None:
        self._cuts = cheapest_cuts(shape) if math.prod(shape) > MOST_PIXELS else None
        if self._cuts:
            self._engine.prepare((self._cuts[0].length, self._cuts[1].length), FLOAT)
        else:
            self._engine.prepare(shape, dtype)

    def run(self, frame: np.ndarray, out: np.ndarray) -> None:
        if not self._cuts:
            return self._engine.run(frame, out)
        down, across = self._cuts
        tile, clean = np.empty((2, down.length, across.length), FLOAT)
        whole = np.zeros(frame.shape, FLOAT)
        for top, row_weights in zip(down.starts, down.weights(self._fade), strict=True):
            for left, column_weights in zip(across.starts, across.weights(self._fade), strict=True):
                place = np.s_[top : top + down.length, left : left + across.length]
                convert(frame[place], tile)
                self._engine.run(tile, clean)
                clean *= row_weights[:, None]
                clean *= column_weights
                whole[place] += clean
        convert(np.clip(whole, 0, 1, out=whole), out)

    def twin(self) -> "TiledEngine | None":
        twin = self._engine.twin()
        return TiledEngine(twin) if twin else None

    def close(self) -> None:
        self._engine.close()
