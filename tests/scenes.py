"""Scans for the tests of the truth and the audit."""

import functools
from unittest.mock import Mock

import numpy as np

from firmware_bridge.frames import from_unit
from firmware_bridge.simulator import Optics, SimulatedSkin, image
from firmware_bridge.source import ScanInfo, Source

SMALL = (128, 256)


def pixels_of(scan):
    return np.array([[scan.read(r, f) for f in range(scan.frame_count)] for r in range(scan.repeat_count)])


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


class InMemory(Source):
    path, info = "memory", ScanInfo()

    def __init__(self, repeats):
        self.repeats = np.asarray(repeats)
        self.repeat_count, self.frame_count = self.repeats.shape[:2]
        self.frame_shape, self.dtype = self.repeats.shape[2:], self.repeats.dtype

    def read(self, repeat, frame):
        return self.repeats[repeat, frame]

    def close(self):
        pass


def sweep(frames, step=1.0, grain_planes=0.3, shape=SMALL, seed=0, shake_px=2, **optics):
    """A hand-held sweep of `step` planes a frame, whose speckle lasts for a sigma of `grain_planes`.

    Gives uint8 frames, and their speckle-free pictures.
    """
    rng = np.random.default_rng(seed)
    whole = (shape[0] + 2 * shake_px, shape[1] + 2 * shake_px)
    skin = SimulatedSkin(whole, seed, Optics(**optics))

    @functools.cache
    def sheet(number):
        return np.random.default_rng([seed, number + 9]).standard_normal((*whole, 2), np.float32)

    looks, cleans = [], []
    for plane in step * np.arange(frames):
        near = round(plane / grain_planes) + np.arange(-2, 3)
        weights = np.exp(-0.5 * (near - plane / grain_planes) ** 2)
        scatterers = np.tensordot(weights / np.linalg.norm(weights), list(map(sheet, near)), 1)
        noise = rng.standard_normal((*whole, 2), np.float32)
        draws = Mock(**{"standard_normal.side_effect": [scatterers.astype(np.float32), noise]})
        seen = image(skin.reflectivity(plane), skin.optics, 1, draws)
        top, left = rng.integers(0, 2 * shake_px + 1, 2)
        crop = np.s_[top : top + shape[0], left : left + shape[1]]
        looks.append(seen.repeats[0][crop])
        cleans.append(seen.clean[crop])
    return from_unit(np.array(looks), np.uint8), np.array(cleans)
