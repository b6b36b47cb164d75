"""The summary of a frame by which live signal is compared with what a model was trained on."""

import numpy as np

from firmware_bridge.frames import to_unit


def signal_levels(frame: np.ndarray) -> dict[str, float]:
    """Noise floor, brightest tissue and speckle strength, each in 0..1."""
    rows = to_unit(frame[:: max(1, len(frame) // 64)])
    floor, peak = np.percentile(rows, (10, 99))
    return {"floor": float(floor), "peak": float(peak), "grain": float(np.abs(np.diff(rows)).mean())}
