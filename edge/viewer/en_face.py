"""A volume seen from above: a row for each position, the mean of its frame over a band of depths."""

import numpy as np

from edge.viewer.clips import Clip
from edge.viewer.history import MOST_ROWS
from edge.viewer.shot import Shot

FEWEST_ROWS = 32


def en_face(clip: Clip, index: int, top: float, bottom: float) -> Shot | None:
    """Of the sweep that a frame is in, between two shares of its depth. None if the probe stood still."""
    frame = clip.shot(index).facts
    depth = frame["shape"][0]
    start = min(round(top * depth), depth - 1)
    band = start, max(round(bottom * depth), start + 1)
    sweeps_ago = frame["sweep"] - clip.sweeps
    newest_first = np.flatnonzero((sweeps_ago == 0) | (sweeps_ago == 1))[::-1]
    positions, firsts = np.unique(clip.positions[newest_first], return_index=True)
    if len(positions) < 2:
        return None
    low, high = int(positions[0]), int(positions[-1])
    span = high - low + 1
    # Rows are evenly spaced. One whose frame was dropped or thinned out takes the nearest.
    wanted = np.linspace(low, high, min(span, MOST_ROWS))
    indices = newest_first[firsts][np.searchsorted((positions[1:] + positions[:-1]) / 2, wanted)].tolist()
    rows = {one: clip.row(one, band) for one in set(indices)}
    pair = np.stack([rows[one] for one in indices], axis=1)
    # How far a first sweep will go is unknown, so it gets room to grow in.
    growing = not clip.finished and not (sweeps_ago == 1).any() and not (sweeps_ago == -1).any()
    room = max(FEWEST_ROWS, 1 << (span - 1).bit_length()) if growing else span
    facts = {"shape": pair.shape[1:], "low": low, "span": span, "room": room, "indices": indices}
    return Shot(pair, {**facts, "sweep": frame["sweep"], "scene": frame.get("scene")})
