"""One frame averaged with its neighbours."""

from collections.abc import Sequence

import numpy as np

from firmware_bridge.frames import to_unit


class Look:
    """A copy of a frame, ready to be compared."""

    def __init__(self, frame: np.ndarray) -> None:
        self.pixels = to_unit(frame)


def blend(centre: Look, neighbours: Sequence[tuple[Look, float]]) -> np.ndarray:
    total = centre.pixels + sum(look.pixels * share for look, share in neighbours)
    return total / np.float32(1 + sum(share for _, share in neighbours))
