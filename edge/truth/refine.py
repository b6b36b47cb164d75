"""Sub-pixel registration of a run of frames by Gauss-Newton steps, coarse to fine."""

import numpy as np

from edge.truth.evidence import normal_equations
from edge.truth.prior import STIFF_PRECISION, MotionPrior
from edge.truth.pyramid import Pyramid
from firmware_bridge.frames import Shape

MAX_STEPS, SETTLED = 8, 0.05  # on each level; the second is a change in that level's pixels
STIFF_SETTLED = 0.15


def refine(pairs: list[tuple[Pyramid, Pyramid]], weights: np.ndarray, shape: Shape, step: int) -> np.ndarray:
    """Better `weights` for each (fixed, moving) pair, found on the level with this `step`."""
    prior = MotionPrior(len(pairs))
    for _ in range(MAX_STEPS):
        equations = [
            normal_equations(fixed[step], moving[step], guess, shape, step)
            for (fixed, moving), guess in zip(pairs, weights, strict=True)
        ]
        before = weights
        weights = prior.fit(*map(np.array, zip(*equations, strict=True))).reshape(before.shape)
        if np.linalg.norm(weights - before) < SETTLED * step * np.sqrt(len(pairs)):
            break
    return weights


def refine_stiffly(fixed: Pyramid, moving: Pyramid, weights: np.ndarray, shape: Shape) -> np.ndarray:
    """For one pair, under a prior that is given and not learned."""
    for step in fixed:
        for _ in range(MAX_STEPS):
            information, evidence = normal_equations(fixed[step], moving[step], weights, shape, step)
            before = weights
            weights = np.linalg.solve(information + np.diag(STIFF_PRECISION), evidence).reshape(before.shape)
            if np.linalg.norm(weights - before) < STIFF_SETTLED * step:
                break
    return weights
