"""What a network is taught to give: the speckle-free picture, plus a sixth of the input's departure."""

from collections.abc import Iterable, Iterator

import numpy as np

from edge.grain import MODEL_GRAIN
from edge.truth import NoTruth, Origin, TruthFrame, with_truth
from firmware_bridge.source import Source

FRAMES_MEASURED = 24
# Fine anatomy passes for a little shared speckle, so a share this near to a usual one is taken to be it.
USUAL_SHARES, NEAR = (0.0, MODEL_GRAIN), MODEL_GRAIN / 2
MOST_SHARE = 0.7  # an average of two has 0.5


def with_targets(source: Source, indices: Iterable[int] | None) -> Iterator[tuple[TruthFrame, np.ndarray]]:
    """A stored truth whose looks are unknown may hold any share of the input's speckle, so it is measured."""
    share = _stored_share(source) if source.has_truth else MODEL_GRAIN
    for frame in with_truth(source, indices):
        target = frame.target
        if share != MODEL_GRAIN and _is_as_stored(frame, target):
            noisy = frame.repeats[0]
            free = (target - share * noisy) / (1 - share)
            target = free + MODEL_GRAIN * (noisy - free)
        yield frame, target


def evenly(count: int, most: int) -> range:
    return range(0, count, -(-count // most))


def _is_as_stored(frame: TruthFrame, target: np.ndarray) -> bool:
    return frame.origin == Origin.STORED and np.array_equal(target, frame.truth)


def _stored_share(source: Source) -> float:
    shares = []
    for frame in with_truth(source, evenly(source.frame_count, FRAMES_MEASURED)):
        noisy = _fine_grain(frame.repeats[0][frame.region])
        power = np.square(noisy).sum()
        if _is_as_stored(frame, frame.target) and power:
            shares.append((noisy * _fine_grain(frame.truth[frame.region])).sum() / power)
    if not shares:
        return MODEL_GRAIN
    share = float(np.median(shares))
    if share > MOST_SHARE:
        raise NoTruth(
            f"The truth in {source.path} holds {share:.0%} of its input's speckle, which a network would "
            "learn to keep. Give the repeats or the volume that it was made from."
        )
    return next((usual for usual in USUAL_SHARES if abs(share - usual) <= NEAR), share)


def _fine_grain(picture: np.ndarray) -> np.ndarray:
    """Steps along both axes at once, of which layers and shadows have none."""
    return np.diff(np.diff(picture, axis=0), axis=1)
