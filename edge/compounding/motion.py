"""How the hand moved from one frame to the next: down, in tilt, and across.

Frames milliseconds apart barely bend, and live there is time for no more. `edge.truth` follows repeats.
"""

import functools
import itertools

import cv2
import numpy as np

from edge.compounding.means import column_means, halved

CELL = 8  # pixels to a side of one point of a sketch, and of one weight
Pose = np.ndarray  # in pixels: down at the middle, further down at the last A-line, and across
MOST_STEPS = 5
SETTLED_PX = 2  # a step leaves an error of a fraction of itself


class Sketch:
    """A frame at one point to a cell, with what is needed to follow it."""

    def __init__(self, blocks: np.ndarray) -> None:
        cells = halved(cv2.GaussianBlur(blocks, (3, 7), 1.5))  # or steps overshoot at the skin's surface
        self._cells = cells
        rows, columns = cells.shape
        down: np.ndarray = cv2.Sobel(cells, -1, 0, 1, ksize=1)
        across: np.ndarray = cv2.Sobel(cells, -1, 1, 0, ksize=1)
        for slope in (down, across):  # stripes belong to the scanner, and do not move with the skin
            slope -= column_means(slope)
        self._slopes = np.array([down, down * _lever(columns), across]).reshape(3, -1)
        below = cv2.getOptimalDFTSize(rows) - rows
        beside = cv2.getOptimalDFTSize(columns) - columns
        self._spectrum = cv2.dft(cv2.copyMakeBorder(down, 0, below, 0, beside, cv2.BORDER_CONSTANT))

    def moved_from(self, earlier: "Sketch") -> Pose:
        """The best shift by whole cells, refined by Gauss-Newton steps."""
        pose = self._coarse_shift(earlier)
        for _ in range(MOST_STEPS):
            misfit = self._misfit(pose, earlier).reshape(-1, 1)
            seen = earlier._slopes * np.isfinite(misfit.T)
            pull = seen @ cv2.patchNaNs(misfit, 0)
            step = 2 * CELL * cv2.solve(seen @ earlier._slopes.T, pull, flags=cv2.DECOMP_SVD)[1][:, 0]
            pose += step
            if cv2.norm(step) < SETTLED_PX:
                break
        return pose if cv2.norm(pose) < CELL * max(self._cells.shape) else np.zeros(3)

    def _coarse_shift(self, earlier: "Sketch") -> Pose:
        match = cv2.idft(cv2.mulSpectrums(self._spectrum, earlier._spectrum, 0, conjB=True))
        downs, acrosses, plausible = _shifts(*match.shape)
        row, column = divmod(int((match * plausible).argmax()), match.shape[1])
        return np.array([downs[row], 0, acrosses[column]])

    def _misfit(self, pose: Pose, earlier: "Sketch") -> np.ndarray:
        """NaN for what has left the frame."""
        down, tilt, across = (pose / CELL).tolist()
        if not (down or tilt or across):
            return earlier._cells - self._cells
        rows, columns = self._cells.shape
        inner = self._cells[1:-1, 1:-1]  # the rim was smoothed with its own mirror image
        matrix = np.array([[1, 0, across - 1], [2 * tilt / (columns - 1), 1, down - tilt - 1]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        moved = cv2.warpAffine(inner, matrix, (columns, rows), flags=flags, borderValue=[np.nan])
        return earlier._cells - moved


def laid_over(pixels: np.ndarray, centre: np.ndarray, pose: Pose) -> np.ndarray:
    """`pixels` moved back onto `centre`, by whole pixels, so that neither edges nor speckle are smoothed."""
    depth, alines = pixels.shape
    across = round(pose[2])
    downs = np.rint(pose[0] + pose[1] * _lever(alines))
    if not (across or downs.any()):
        return pixels
    moved = centre.copy()
    steps = (np.flatnonzero(downs[1:] != downs[:-1]) + 1).tolist()
    for start, stop in itertools.pairwise([0, *steps, alines]):
        down = int(downs[start])
        top, bottom = max(0, -down), min(depth, depth - down)
        left, right = max(start, -across), min(stop, alines - across)
        if top < bottom and left < right:
            moved[top:bottom, left:right] = pixels[top + down : bottom + down, left + across : right + across]
    return moved


@functools.lru_cache(maxsize=8)
def _lever(columns: int) -> np.ndarray:
    return np.linspace(-1, 1, columns, dtype=np.float32)


@functools.lru_cache(maxsize=4)
def _shifts(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shift in pixels at each row and column of a circular match, and a preference for small ones."""
    down, across = np.fft.fftfreq(rows), np.fft.fftfreq(columns)
    plausible = np.outer(1 - np.abs(down), 1 - 2 * np.abs(across)).astype(np.float32)
    return np.rint(down * rows) * CELL, np.rint(across * columns) * CELL, plausible
