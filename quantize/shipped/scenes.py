"""Simulated tissue, far more varied than any one lab's, as linear power (depth, A-line)."""

import cv2
import numpy as np

from firmware_bridge.frames import Shape
from firmware_bridge.simulator import SimulatedSkin

AIR_DB = -40.0
FIRST_SEED = 1000  # the demo, tests and benchmarks use skins below it


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(rng: np.random.Generator, shape: Shape, down_px: float, across_px: float) -> np.ndarray:
    """About unit variance, with knots that far apart."""
    knots = rng.standard_normal((int(shape[0] / down_px) + 2, int(shape[1] / across_px) + 2), np.float32)
    return cv2.resize(knots, shape[::-1], interpolation=cv2.INTER_CUBIC)


def random_scene(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    kind = rng.choice(["layers", "skin", "even", "empty"], p=[0.72, 0.14, 0.11, 0.03])
    if kind == "empty":
        return np.zeros(shape, np.float32)
    if kind == "even":
        fade_db = rng.uniform(0, 0.1) * np.arange(shape[0], dtype=np.float32)[:, None]
        return 10 ** ((rng.uniform(0, 1) * smooth_noise(rng, shape, 120, 120) - fade_db) / 10)
    if kind == "skin":
        size = int(rng.uniform(1, 2) * shape[0]), shape[1]
        return SimulatedSkin(size, FIRST_SEED + int(rng.integers(2**31))).reflectivity(0)[: shape[0]]
    return _layered(rng, shape)


def _layered(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """Curved bands of any thickness and brightness, with texture, blobs, shadows and bright points."""
    depth, aline = np.indices(shape, np.float32)
    below = depth + rng.normal(0, rng.choice([0.08, 0.4])) * (aline - shape[1] / 2)
    below += rng.uniform(0, 18) * _wave(rng, shape, 60, 300)
    below += rng.uniform(0, 1.4) ** 2 * _wave(rng, shape, 5, 40)
    surface = rng.uniform(-100, 90)
    below -= surface
    level_db = _bands(rng, below)
    tissue = np.clip(below, 0, 1)
    level_db -= rng.uniform(0, 0.45) ** 2 * np.maximum(below - max(0, -surface) - rng.uniform(0, 60), 0)
    level_db += tissue * _texture(rng, below)
    level_db += rng.uniform(0, 1.1) ** 2 * _wave(rng, shape, 1.5, 25) * np.clip(below / 20, 0, 1)
    for _ in range(rng.poisson(rng.uniform(0, 4) ** 2)):
        _add_blob(rng, level_db, tissue)
    if rng.random() < 0.2:
        points = rng.random(shape, np.float32) < log_uniform(rng, 1e-4, 3e-3)
        level_db[points] += rng.uniform(8, 22, points.sum())
    return 10 ** (level_db / 10)


def _wave(rng: np.random.Generator, shape: Shape, shortest_px: float, longest_px: float) -> np.ndarray:
    """One row, that varies from A-line to A-line."""
    return smooth_noise(rng, (1, shape[1]), 1, log_uniform(rng, shortest_px, longest_px))


def _bands(rng: np.random.Generator, below: np.ndarray) -> np.ndarray:
    shape = below.shape[0], below.shape[1]
    level_db, previous_db, edge = np.full(shape, AIR_DB, np.float32), AIR_DB, 0.0
    roughness, spread_db = rng.uniform(0, 1.5) ** 2, rng.uniform(1.5, 6)
    thickness, softness = log_uniform(rng, 10, 90), log_uniform(rng, 0.5, 4)
    while edge < below.max():
        band_db, width = rng.normal(-2, spread_db), max(2, rng.exponential(thickness))
        if edge == 0 and rng.random() < 0.6:  # the surface's own reflection
            band_db, width = rng.uniform(3, 16), log_uniform(rng, 1.5, 10)
        elif rng.random() < 0.04:
            band_db = AIR_DB
        inside = below - edge + roughness * _wave(rng, shape, 4, 50)
        sharpness = 1 / (softness * log_uniform(rng, 0.5, 3)) if edge else rng.uniform(0.4, 2)
        level_db += (band_db - previous_db) * (0.5 + 0.5 * np.tanh(inside * sharpness))
        edge += width
        previous_db = band_db
    if rng.random() < 0.2:  # a window or a film above the tissue, which glints in places
        line = below + rng.uniform(6, 50) + rng.uniform(0, 8) * _wave(rng, shape, 80, 300)
        glint_db = rng.uniform(-8, 8) + rng.uniform(0, 6) * _wave(rng, shape, 2, 20)
        level_db = np.maximum(level_db, glint_db - 8 * line**2)
    return level_db


def _texture(rng: np.random.Generator, below: np.ndarray) -> np.ndarray:
    """In dB, at three scales. It follows the bands, and is stronger in some places than in others."""
    shape = below.shape[0], below.shape[1]
    strength, stretch = rng.uniform(0.1, 1.35) ** 2, log_uniform(rng, 0.5, 4)
    texture: np.ndarray = np.zeros(shape, np.float32)
    for finest_px, coarsest_px in ((2, 5), (5, 14), (14, 45)):
        size = log_uniform(rng, finest_px, coarsest_px)
        texture += rng.uniform(0, 1.3) * smooth_noise(rng, shape, size, size * stretch)
    if rng.random() < 0.6:
        columns = np.indices(shape, np.float32)[1]
        texture = cv2.remap(texture, columns, below, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return strength * texture * np.exp(rng.uniform(0, 0.5) * smooth_noise(rng, shape, 50, 120))


def _add_blob(rng: np.random.Generator, level_db: np.ndarray, tissue: np.ndarray) -> None:
    """An ellipse at any slant: a vessel, a duct or a lesion. Some cast a shadow."""
    radius = log_uniform(rng, 1.3, 13)
    length = radius * log_uniform(rng, 1, 2 if rng.random() < 0.7 else 8)
    row, column = rng.uniform(0, level_db.shape)
    slant = rng.normal(0, 0.9)
    columns = slice(max(0, int(column - length - 3)), int(column + length + 4))
    down = np.arange(len(level_db), dtype=np.float32)[:, None] - row
    across = np.arange(level_db.shape[1], dtype=np.float32)[columns] - column
    sin, cos = np.sin(slant), np.cos(slant)
    distance = np.hypot((down * cos - across * sin) / radius, (down * sin + across * cos) / length)
    inside = np.clip((1 - distance) * radius / log_uniform(rng, 1, 3) + 0.5, 0, 1) * tissue[:, columns]
    level_db[:, columns] += rng.normal(-0.5, 6) * inside
    if rng.random() < 0.2:
        level_db[:, columns] -= rng.uniform(0, 0.35) * np.cumsum(inside, 0)
