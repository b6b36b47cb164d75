"""Simulated training frames: scenes and probes far more varied than any one lab's."""

import cv2
import numpy as np

from firmware_bridge.simulator import Looks, Optics, SimulatedSkin, image
from quantize.shipped.lean import kept_lean
from trainer.data.pairs import TARGET_REPEATS

SHAPE = (192, 256)
# How much of the input's speckle, at a pixel and around it, the real targets hold in bright tissue beyond
# the input's own sixth. Four fifths of a least-squares fit on skin/train.
SHARED_SPECKLE = 0.8 * np.array([[0.017, 0.032, 0.017], [0.073, 0.155, 0.073], [0.017, 0.032, 0.017]])
LEANING_SPECKLE = np.outer([0.03, 0.13, 0.03], [-1, 0, 1])  # the one-sided part, from a like fit


def simulated_pair(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An input and its target."""
    kind = rng.choice(["skin", "layers", "empty"], p=[0.42, 0.53, 0.05])
    span = np.exp(rng.uniform(np.log(36), np.log(75)))
    black = rng.uniform(-0.36, -0.05) * span
    optics = Optics(
        psf_px=(
            rng.uniform(0.25, 1.7),
            rng.uniform(0.25, 0.7) if rng.random() < 0.8 else rng.uniform(0.7, 1.4),
        ),
        signal_db=rng.uniform(6, min(32, black + span - 6)),
        window_db=(black, black + span),
    )
    if kind == "empty":
        scene = np.zeros(SHAPE)
    elif kind == "skin":
        size = int(rng.uniform(1, 2) * SHAPE[0]), SHAPE[1]
        scene = SimulatedSkin(size, int(rng.integers(2**31)) + 1000).reflectivity(0)[: SHAPE[0]]
    else:
        scene = _layers(rng)
    looks = image(scene, optics, 1, rng)
    return looks.repeats[0], _expected_average(looks, scene, optics)


def _expected_average(looks: Looks, scene: np.ndarray, optics: Optics) -> np.ndarray:
    """What six repeats as alike as the real ones would average to, without the other five's noise.

    Given cleaner targets here than on real skin, the network switches between smooth and grainy in patches.
    """
    speckle = looks.repeats[0] - looks.clean
    power = cv2.GaussianBlur(scene.astype(np.float32), (0, 0), 1) * 10 ** (optics.signal_db / 10)
    # Repeats share no detector noise, and less speckle where grains are too fine to pass for the real ones.
    likeness = power / (power + 1) * np.interp(optics.psf_px[0], (0.4, 1), (0.2, 1))
    shared, lean = (likeness * cv2.filter2D(speckle, -1, part) for part in (SHARED_SPECKLE, LEANING_SPECKLE))
    return looks.clean + speckle / TARGET_REPEATS + shared + kept_lean(lean)


def _noise(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    knots = rng.standard_normal((rows, columns)).astype(np.float32)
    return cv2.resize(knots, SHAPE[::-1], interpolation=cv2.INTER_CUBIC)


def _layers(rng: np.random.Generator) -> np.ndarray:
    """Curved bands of any thickness and brightness, with blobs and shadows, as linear power."""
    depth, aline = np.indices(SHAPE, np.float32)
    below = depth + rng.uniform(0, 25) * _noise(rng, 1, 3) + rng.normal(0, 0.2) * (aline - SHAPE[1] / 2)
    level_db, edge, previous_db = np.full(SHAPE, -35, np.float32), rng.uniform(-40, 80), -35.0
    roughness, softness = rng.uniform(0, 1.5) ** 2, np.exp(rng.uniform(-0.7, 1.2))
    while edge < SHAPE[0] + 40:
        layer_db = rng.normal(-2, 6) if rng.random() < 0.9 else -35
        inside = below - edge + roughness * _noise(rng, 1, int(rng.integers(4, 30)))
        level_db += (layer_db - previous_db) * (0.5 + 0.5 * np.tanh(inside / softness))
        edge, previous_db = edge + np.exp(rng.uniform(1, 4.5)), layer_db
    level_db -= rng.uniform(0, 0.12) * np.maximum(below - 40, 0)
    level_db += rng.uniform(0, 1.3) ** 2 * _noise(rng, *rng.integers(4, 40, 2))
    level_db += rng.uniform(0, 1.1) ** 2 * _noise(rng, 2, int(rng.integers(10, 120)))
    for _ in range(rng.poisson(4)):
        down, across = np.exp(rng.uniform(0.5, 2.5)) * np.array([1, rng.uniform(0.6, 2.5)])
        distance = np.hypot(
            (depth - rng.uniform(0, SHAPE[0])) / down, (aline - rng.uniform(0, SHAPE[1])) / across
        )
        level_db += rng.normal(0, 6) * np.clip((1 - distance) * down + 0.5, 0, 1)
    return 10 ** (level_db / 10)
