"""Simulated scanners: any speckle size and display, and the faults that real ones have."""

from collections.abc import Callable

import cv2
import numpy as np

from firmware_bridge.frames import from_unit, to_unit
from firmware_bridge.simulator import Optics, image
from quantize.shipped.scenes import log_uniform, smooth_noise

UNCLIPPED_DB = (-60.0, 100.0)
SPECKLE_DB = 10 * np.log10(-np.log((np.arange(256) + 0.5) / 256))  # even quantiles, about the mean intensity
Display = Callable[[np.ndarray], np.ndarray]  # from dB over the detector's noise to 0..1


def scanned(scene: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A frame as some scanner would store it, and its speckle-free picture."""
    sideways = rng.uniform(0.25, 0.6) if rng.random() < 0.55 else log_uniform(rng, 0.6, 4)
    optics = Optics((rng.uniform(0.3, 2.3), sideways), rng.uniform(5, 34), UNCLIPPED_DB, repeat_correlation=0)
    count = 1 if rng.random() < 0.85 else round(log_uniform(rng, 1.6, 10))
    looks = image(_with_fixed_faults(scene, optics, rng), optics, count, rng)
    black, white = UNCLIPPED_DB
    looks_db, mean_db = (black + (white - black) * x for x in (looks.repeats, looks.clean))
    mean_db -= SPECKLE_DB.mean()
    if rng.random() < 0.4:
        looks_db += _flicker_db(mean_db, count, rng)
    display = _random_display(optics.signal_db, rng)
    levels_db = np.linspace(-3, 70, 147)
    free = np.interp(mean_db, levels_db, display(levels_db[:, None] + SPECKLE_DB).mean(1))
    frame = display(looks_db).mean(0)
    if rng.random() < 0.03:  # all but clean already
        frame = free + log_uniform(rng, 0.01, 0.3) * (frame - free)
    return _stored(frame, free, rng)


def _with_fixed_faults(scene: np.ndarray, optics: Optics, rng: np.random.Generator) -> np.ndarray:
    """Lines and streaks that every repeat would show, so the picture keeps them."""
    depth, alines = scene.shape
    haze = np.zeros(scene.shape, np.float32)  # over the detector's noise
    if rng.random() < 0.15:  # fixed-pattern lines
        haze += rng.uniform(0, 0.8) * smooth_noise(rng, (depth, 1), log_uniform(rng, 1.5, 12), 1) ** 2
    if rng.random() < 0.25:  # a noise floor that drifts along the frame
        haze += rng.uniform(0, 0.5) * smooth_noise(rng, (1, alines), 1, log_uniform(rng, 2, 40)) ** 2
    if rng.random() < 0.1:  # streaks where the detector saturates
        for start in rng.integers(alines, size=rng.integers(1, 6)):
            haze[:, start : start + rng.integers(1, 5)] += log_uniform(rng, 1, 100)
    return scene + haze / 10 ** (optics.signal_db / 10)


def _flicker_db(mean_db: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A-lines of uneven brightness, different in every look: of the noise alone, or of the signal too."""
    shape = mean_db.shape[0], mean_db.shape[1]
    reach_px = log_uniform(rng, 40, 1000)
    flicker = np.stack([smooth_noise(rng, shape, reach_px, 1) for _ in range(count)])
    share = 10 ** (-mean_db / 10) if rng.random() < 0.5 else 1
    return rng.uniform(0.2, 1.8) * share * flicker


def _random_display(signal_db: float, rng: np.random.Generator) -> Display:
    span = log_uniform(rng, 28, 80)
    lowest = -0.45 * span if rng.random() < 0.85 else -0.65 * span
    saturating = signal_db - span + rng.uniform(0, 12)  # at worst, tissue is a third white
    black = max(rng.uniform(lowest, 0.04 * span), saturating)
    gamma = 1 if rng.random() < 0.8 else log_uniform(rng, 0.8, 2.2)
    return lambda level_db: np.clip((level_db - black) / span, 0, 1) ** gamma


def _stored(frame: np.ndarray, free: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """What software does to a picture: resizing, blank margins, 8 bits and JPEG."""
    pair = np.dstack([frame, free]).astype(np.float32)
    depth, alines = frame.shape
    if rng.random() < 0.1:
        down, across = rng.uniform(1, 1.7, 2)
        pair = np.array(cv2.resize(pair, None, fx=across, fy=down)[:depth, :alines])
    if rng.random() < 0.04:
        edge = rng.uniform(0, depth / 3) + rng.uniform(0, 20) * smooth_noise(rng, (1, alines), 1, 100)
        blank = np.arange(depth)[:, None] < edge
        pair[blank[:: rng.choice([-1, 1])]] = 0
    frame, free = pair[..., 0], pair[..., 1]
    if rng.random() < 0.3:
        return frame, free
    grey = from_unit(frame, np.uint8)
    if rng.random() < 0.1:
        jpeg = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 96))])[1]
        grey = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
    return to_unit(grey), free
