"""What was found about one repeat of one frame, in a few numbers."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Verdict(IntEnum):
    KEPT = 0
    BLANK = 1
    COPY = 2
    UNSCANNED = 3
    DRIFTED = 4
    MOVED_AWAY = 5
    DIFFERENT = 6
    SHARES_SPECKLE = 7  # which rules out a neighbouring frame, but not a repeat


class Motion(NamedTuple):
    verdict: Verdict
    drift_planes: float = np.nan
    depth_px: float = np.nan
    sideways_px: float = np.nan
    tilt_deg: float = np.nan  # in pixels, whatever their shape
    bend_px: float = np.nan  # RMS of what no shift, tilt or stretch explains

    @classmethod
    def of(cls, field: np.ndarray, drift: int) -> "Motion":
        step = max(1, min(field.shape[1:]) // 16)
        moves = field[:, ::step, ::step].reshape(2, -1).T
        places = np.mgrid[: field.shape[1] : step, : field.shape[2] : step].reshape(2, -1).T
        basis = np.column_stack([np.ones(len(places)), places - (np.array(field.shape[1:]) - 1) / 2])
        affine = np.linalg.lstsq(basis, moves, rcond=None)[0]
        bend = np.sqrt(np.mean(np.sum((moves - basis @ affine) ** 2, axis=1)))
        return cls(Verdict.KEPT, drift, affine[0, 0], affine[0, 1], np.degrees(np.arctan(affine[2, 0])), bend)
