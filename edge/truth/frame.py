"""One frame with its truth, and where that came from."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from edge.grain import MODEL_GRAIN
from firmware_bridge.errors import UserError

Region = tuple[slice, slice]


class NoTruth(UserError):
    """A scan that can be read, but in which no frame can have a sound truth."""


class Origin(str, Enum):
    STORED = "stored"
    REPEATS = "repeats"
    NEIGHBOURS = "neighbours"


@dataclass(frozen=True)
class Neighbours:
    """The frames that stand in for repeats."""

    offsets: tuple[int, ...]  # from the frame itself, nearest first
    gap: int  # the least offset at which speckle was found not to be shared
    shared_speckle: float  # the mean correlation of their finest grain with the frame's


@dataclass(frozen=True)
class TruthFrame:
    index: int
    repeats: np.ndarray  # (look, depth, A-line), float32 in 0..1, aligned; look 0 is the untouched input
    truth: np.ndarray  # (depth, A-line), float32 in 0..1: as stored, or the mean of all the looks
    region: Region = (slice(None), slice(None))  # what every look saw; the rest is filled in
    kept: tuple[int, ...] = ()  # the number in the scan of each repeat among the looks
    origin: Origin = Origin.REPEATS
    neighbours: Neighbours | None = None

    @property
    def left_out(self) -> np.ndarray | None:
        """The truth without the input's speckle. None where a truth was stored beside one repeat."""
        return self.repeats[1:].mean(axis=0) if len(self.repeats) > 1 else None

    @property
    def target(self) -> np.ndarray:
        """What a model estimates: the average of six looks, however many there are.

        A stored truth that is not the mean of its repeats is taken as it is.
        """
        others = self.left_out
        if others is None:
            return self.truth
        if self.origin == Origin.STORED and np.abs(self.repeats.mean(axis=0) - self.truth).mean() > 1 / 255:
            return self.truth
        return others + np.float32(MODEL_GRAIN) * (self.repeats[0] - others)
