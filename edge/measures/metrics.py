"""Image measures. Pictures are float32 in 0..1; a figure that they cannot give is NaN."""

import math

import cv2
import numpy as np

SSIM_WINDOW = 7
GRID_PERIODS = (4, 8, 32)  # a patch, a merged patch, and a window of patches
SMALLEST_ERROR = 1e-10  # identical pictures score 100 dB, so that every mean stays finite


def mean(values: np.ndarray, mask: np.ndarray | None = None) -> float:
    if mask is not None and not mask.any():
        return math.nan
    return cv2.mean(values, None if mask is None else mask.view(np.uint8))[0]


def mse(image: np.ndarray, truth: np.ndarray, mask: np.ndarray | None = None) -> float:
    return mean(np.square(image - truth), mask)


def decibels(squared_error: float) -> float:
    return -10 * math.log10(max(squared_error, SMALLEST_ERROR))  # NaN stays NaN


def psnr(image: np.ndarray, truth: np.ndarray, mask: np.ndarray | None = None) -> float:
    return decibels(mse(image, truth, mask))


def local_mean(image: np.ndarray) -> np.ndarray:
    return cv2.blur(image, (SSIM_WINDOW, SSIM_WINDOW), borderType=cv2.BORDER_REFLECT)


class Moments:
    """A picture with its local mean and variance, which every comparison with it shares."""

    def __init__(self, image: np.ndarray) -> None:
        self.image, self.mean = image, local_mean(image)
        self.mean_squared = np.square(self.mean)
        self.variance = local_mean(np.square(image)) - self.mean_squared


def ssim_map(image: Moments, truth: Moments) -> np.ndarray:
    """Similarity at each pixel, with scikit-image's default window and constants."""
    c1, c2 = 0.01**2, 0.03**2 * (1 - 1 / SSIM_WINDOW**2)  # the factor stands for the sample covariance
    means = image.mean * truth.mean
    # Each factor of the usual formula is halved, and made in one pass.
    above: np.ndarray = cv2.addWeighted(local_mean(image.image * truth.image), 1, means, -1, c2 / 2)
    above *= np.add(means, c1 / 2, out=means)
    above /= cv2.addWeighted(image.mean_squared, 0.5, truth.mean_squared, 0.5, c1 / 2, dst=means)
    above /= cv2.addWeighted(image.variance, 0.5, truth.variance, 0.5, c2 / 2, dst=means)
    return above


def mean_similarity(similarity: np.ndarray, mask: np.ndarray | None = None) -> float:
    inner = (slice(SSIM_WINDOW // 2, -(SSIM_WINDOW // 2)),) * 2  # where the whole window fits
    return mean(similarity[inner], None if mask is None else mask[inner])


def ssim(image: np.ndarray, truth: np.ndarray, mask: np.ndarray | None = None) -> float:
    return mean_similarity(ssim_map(Moments(image), Moments(truth)), mask)


def grid_ratios(image: np.ndarray) -> dict[int, tuple[float, float]]:
    """By period: the mean step across its boundaries over that elsewhere, in depth and sideways."""
    in_depth = cv2.absdiff(image[1:], image[:-1]).mean(axis=1)
    sideways = cv2.absdiff(image[:, 1:], image[:, :-1]).mean(axis=0)
    return {period: (_step_ratio(in_depth, period), _step_ratio(sideways, period)) for period in GRID_PERIODS}


def _step_ratio(steps: np.ndarray, period: int) -> float:
    across = steps[period - 1 :: period]
    if not across.size:
        return math.nan
    return ratio(across.mean(), (steps.sum() - across.sum()) / (steps.size - across.size))


def ratio(above: float, below: float) -> float:
    return float(above / below) if below > 0 else math.nan
