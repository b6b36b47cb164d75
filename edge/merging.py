"""A scan's repeats, registered and averaged, as the frames to denoise."""

import sys
from collections.abc import Iterator

import numpy as np

from edge.truth import with_truth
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
    registered = with_truth(source)
    upcoming = next(registered, None)
    merged_repeats = alone = 0
    for index in range(source.frame_count):
        frame = np.array(source.read(0, index))
        if upcoming and upcoming.index == index:
            # Beyond the region, a moved repeat holds a mirror image and no tissue.
            mean = upcoming.repeats.mean(axis=0)
            frame[upcoming.region] = from_unit(mean[upcoming.region], frame.dtype)
            merged_repeats += len(upcoming.repeats)
            upcoming = next(registered, None)
        else:
            merged_repeats += 1
            alone += 1
        yield frame
    if merged_repeats < source.frame_count * source.repeat_count:
        print(
            f"note: {source.path}: {merged_repeats / source.frame_count:.1f} of {source.repeat_count} "
            f"repeats aligned on average, and {alone} frame(s) are repeat 0 alone. edge-truth says why.",
            file=sys.stderr,
        )
