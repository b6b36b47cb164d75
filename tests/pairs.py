"""A data set as inputs and their truths."""

from edge.truth import with_truth
from firmware_bridge.readers import open_source
from firmware_bridge.readers.finding import find_scans


def frames_of(folder):
    for path in find_scans(folder):
        with open_source(path) as source:
            yield from ((frame.repeats[0], frame.truth) for frame in with_truth(source))
