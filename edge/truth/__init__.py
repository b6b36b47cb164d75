"""Ground truth: each frame's repeats, or else its neighbours, aligned to it and averaged."""

from edge.truth.average import check_truth, with_truth
from edge.truth.frame import Neighbours, NoTruth, Origin, TruthFrame
from edge.truth.neighbours import describe_neighbours
from edge.truth.store import write_truth

__all__ = [
    "Neighbours",
    "NoTruth",
    "Origin",
    "TruthFrame",
    "check_truth",
    "describe_neighbours",
    "with_truth",
    "write_truth",
]
