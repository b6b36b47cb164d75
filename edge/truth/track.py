"""The plane and the motion of one repeat, for a run of frames."""

from typing import NamedTuple

import numpy as np

from edge.truth.planes import DRIFTS, steadiest_drift
from edge.truth.pyramid import Pyramid, correlation_noise, evened
from edge.truth.refine import refine, refine_stiffly
from edge.truth.search import Search
from edge.truth.warps import WEIGHTS_SHAPE, field_of, resample
from firmware_bridge.frames import Shape


class Match(NamedTuple):
    plane: int  # the frame of the moved repeat, which may lie beyond the ends of the volume
    weights: np.ndarray


def track(fixed: dict[int, Pyramid], moving: dict[int, Pyramid], shape: Shape) -> dict[int, Match]:
    """All by frame number. `moving` has every frame within reach of those in `fixed`."""
    coarsest, *finer = next(iter(fixed.values()))
    finer = finer or [coarsest]
    finest = finer[-1]

    def refined(matches: dict[int, Match], step: int) -> dict[int, Match]:
        scanned = {frame: match for frame, match in matches.items() if match.plane in moving}
        if not scanned:
            return matches
        pairs = [(fixed[frame], moving[match.plane]) for frame, match in scanned.items()]
        better = refine(pairs, np.array([match.weights for match in scanned.values()]), shape, step)
        return matches | {
            frame: Match(scanned[frame].plane, w) for frame, w in zip(scanned, better, strict=True)
        }

    matches = refined(_search(_level(fixed, coarsest), _level(moving, coarsest), coarsest), coarsest)
    if len(moving) > 1:
        matches = _choose_again(_level(fixed, finest), _level(moving, finest), matches, shape, finest)
    for step in finer:
        matches = refined(matches, step)
    return matches


def small_motion(fixed: Pyramid, moving: Pyramid, shape: Shape) -> np.ndarray:
    """The weights between two frames of one sweep: many times faster than `track`, and stiffer."""
    coarsest = next(iter(fixed))
    search = Search({0: moving[coarsest]}, coarsest)
    _, (weights,) = search.compare(fixed[coarsest], np.array([0]), likely=0)
    return refine_stiffly(fixed, moving, weights, shape)


def _level(pyramids: dict[int, Pyramid], step: int) -> dict[int, np.ndarray]:
    return {frame: levels[step] for frame, levels in pyramids.items()}


def _search(fixed: dict[int, np.ndarray], moving: dict[int, np.ndarray], step: int) -> dict[int, Match]:
    search, likely = Search(moving, step), min(fixed)
    scores = np.full((len(fixed), len(DRIFTS)), np.nan)
    guesses = np.zeros((*scores.shape, *WEIGHTS_SHAPE))
    for row, (frame, level) in enumerate(fixed.items()):
        planes = frame + DRIFTS
        scanned = np.isin(planes, list(moving))
        scores[row, scanned], guesses[row, scanned] = search.compare(level, planes[scanned], likely)
        likely = min(planes[np.nanargmax(scores[row])] + 1, max(moving))
    drifts = steadiest_drift(scores, correlation_noise(level))
    return {
        frame: Match(frame + drift, guess[drift - DRIFTS[0]])
        for frame, drift, guess in zip(fixed, drifts, guesses, strict=True)
    }


def _choose_again(
    fixed: dict[int, np.ndarray],
    moving: dict[int, np.ndarray],
    rough: dict[int, Match],
    shape: Shape,
    step: int,
) -> dict[int, Match]:
    """Once roughly aligned, fine detail tells neighbouring planes apart."""

    def motion(plane: int) -> np.ndarray:
        return min(
            rough.values(), key=lambda match: (match.plane not in moving, abs(match.plane - plane))
        ).weights

    aligned = {
        plane: evened(resample(level, field_of(motion(plane), shape, step))[0])
        for plane, level in moving.items()
    }
    scores = []
    for frame, level in fixed.items():
        even, planes = evened(level), (frame + DRIFTS).tolist()
        scores.append([np.vdot(even, aligned[plane]) if plane in aligned else np.nan for plane in planes])
    drifts = steadiest_drift(np.array(scores), correlation_noise(fixed[min(fixed)]))
    return {
        frame: Match(frame + drift, motion(frame + drift)) for frame, drift in zip(fixed, drifts, strict=True)
    }
