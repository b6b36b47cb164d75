"""A scan's repeats, registered and averaged, as the frames to denoise."""

from collections.abc import Iterator

import numpy as np

from edge.truth import NoTruth, TruthFrame, with_truth
from firmware_bridge.console import note
from firmware_bridge.errors import UserError
from firmware_bridge.frames import from_unit
from firmware_bridge.source import Source


def merged_frames(source: Source) -> Iterator[np.ndarray]:
    """Each frame as the mean of its repeats, in the type and the place of repeat 0."""
    if source.repeat_count < 2:
        raise UserError(
            f"{source.path} has one repeat, so there is nothing to merge. If it holds several, give their "
            "number and order in a profile (repeats, repeat_order). --compound uses neighbouring frames."
        )
    return _merged(source)


def _merged(source: Source) -> Iterator[np.ndarray]:
    registered = _registered(source)
    upcoming = next(registered, None)
    counts = []
    for index in range(source.frame_count):
        frame = np.array(source.read(0, index))
        if upcoming and upcoming.index == index:
            # Beyond the region, a moved repeat holds a mirror image and no tissue.
            mean = upcoming.repeats.mean(axis=0)
            frame[upcoming.region] = from_unit(mean[upcoming.region], frame.dtype)
            counts.append(len(upcoming.repeats))
            upcoming = next(registered, None)
        else:
            counts.append(1)
        yield frame
    if min(counts) < source.repeat_count:
        note(
            f"{source.path}: {np.mean(counts):.1f} of {source.repeat_count} repeats aligned on average, and "
            f"{counts.count(1)} frame(s) are repeat 0 alone. edge-truth says why."
        )


def _registered(source: Source) -> Iterator[TruthFrame]:
    try:
        yield from with_truth(source)
    except NoTruth:
        raise UserError(
            f"No repeat of {source.path} aligns with repeat 0, so there is nothing to merge. Check that they "
            "are separate scans of one place, and their order (repeat_order in the profile)."
        ) from None
