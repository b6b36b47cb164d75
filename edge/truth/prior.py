"""How much motion to believe.

Neighbouring frames are milliseconds apart, so a frame's motion is a steady course that its run shares, plus
a jitter of its own. Each family of weights in either part has a Gaussian prior, whose width is estimated from
the frames by MacKay's rule: a kind of motion that they do not show shrinks to nothing.
"""

import numpy as np

from edge.truth.warps import WEIGHTS_SHAPE

_axis, _down, _across = np.indices(WEIGHTS_SHAPE).reshape(3, -1)
_affine = _down + _across <= 1
_rigid = _affine & (np.where(_axis, _across, _down) == 0)  # no stretch
_kind = np.where(_affine, 2 * _down + _across, 3 + 3 * (_down > 0) + (_across > 5) + (_across > 9))
FAMILY = 2 * _kind + _axis
FIRST_SPREAD_PX = np.where(_rigid, 20.0, 2.0 / np.maximum(1, np.hypot(_across, 2 * _down) / 2) ** 2)
LEAST_SPREAD_PX = 0.01 * np.minimum(FIRST_SPREAD_PX, 1)
# Within one sweep the hand shifts and tilts. Anything more is mostly the anatomy's change, and is not chased.
STIFF_PRECISION = np.where(_rigid, FIRST_SPREAD_PX, FIRST_SPREAD_PX / np.where(_axis, 20, 4)) ** -2


class MotionPrior:
    def __init__(self, frames: int) -> None:
        self._course = np.vander(np.linspace(-1, 1, frames), 1 if frames < 3 else 2)  # (frame, term)
        self._steady = np.tile(FIRST_SPREAD_PX**-2, (self._course.shape[1], 1))  # precisions
        self._jitter = (FIRST_SPREAD_PX / 4 if frames > 1 else LEAST_SPREAD_PX) ** -2

    def fit(self, information: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """The most probable weights, (frame, weight), for each frame's normal equations. Also learns."""
        for _ in range(1 if len(evidence) > 8 else 3):  # a few frames teach slowly, but cost little
            weights = self._solve(information, evidence[..., None])
        return weights

    def _solve(self, information: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        course, jitter_prior = self._course, np.diag(self._jitter)
        covariance = np.linalg.inv(information + jitter_prior)
        passed_on = (
            self._jitter[:, None] * covariance
        )  # the part of a frame's say that its jitter cannot absorb
        shared = np.einsum(
            "fa,fb,fij->aibj", course, course, jitter_prior - passed_on * self._jitter, optimize=True
        )
        steady_covariance = np.linalg.inv(
            shared.reshape(self._steady.size, -1) + np.diag(self._steady.ravel())
        )
        steady = steady_covariance @ (course.T @ (passed_on @ evidence)[..., 0]).ravel()
        steady = steady.reshape(self._steady.shape)
        jitter = (covariance @ (evidence - information @ (course @ steady)[..., None]))[..., 0]

        determined = 1 - self._steady * steady_covariance.diagonal().reshape(steady.shape)
        self._steady = np.array(list(map(_precision, determined, steady**2)))
        self._jitter = _precision((1 - np.einsum("fii->fi", passed_on)).sum(axis=0), (jitter**2).sum(axis=0))
        return course @ steady + jitter


def _precision(determined: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """A family's variance is its sum of squares over the number of weights that the data determine."""
    scale = np.bincount(FAMILY, squares / FIRST_SPREAD_PX**2) / (np.bincount(FAMILY, determined) + 1e-9)
    return 1 / np.maximum(scale[FAMILY] * FIRST_SPREAD_PX**2, LEAST_SPREAD_PX**2)
