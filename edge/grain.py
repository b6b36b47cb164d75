"""The grain dial: how much of the speckle a result keeps."""

from numbers import Real

import numpy as np

from firmware_bridge.errors import UserError

MODEL_GRAIN = 1 / 6  # a model estimates the average of six repeats, of which its input is one


def checked_grain(grain: float | None) -> float:
    if grain is None:
        return MODEL_GRAIN
    if not (isinstance(grain, Real) and 0 <= float(grain) <= 1):
        raise UserError(f"Grain is a number from 0 (free of speckle) to 1 (the input), not {grain!r}.")
    return float(grain)


def mix_grain(
    frame: np.ndarray,
    result: np.ndarray,
    grain: float,
    own: float = MODEL_GRAIN,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """`result`, which keeps the share `own` of the speckle in `frame`, with the share `grain` instead.

    The pictures are floats in 0..1, and the mix is float32.
    """
    more = (grain - own) / (1 - own)
    added = np.multiply(frame, more, dtype=np.float32)
    mixed = np.multiply(result, 1 - more, out=out, dtype=np.float32)
    mixed += added
    return np.clip(mixed, 0, 1, out=mixed)
