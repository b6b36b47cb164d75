"""One pass of a hand-held probe: a volume with one repeat, whose every frame the hand has moved."""

import cv2
import numpy as np

from firmware_bridge.frames import PROBE_SHAPE, Shape, from_unit
from firmware_bridge.simulator import DEFAULT_OPTICS, Optics, SimulatedSkin, image

TREMOR_PX = (1.5, 0.5, 1.0)  # a typical step between frames: down, in tilt at the edge, and across
MARGIN_PX = 24


def handheld_sweep(
    frames: int,
    planes_apart: float = 1,
    shape: Shape = PROBE_SHAPE,
    seed: int = 0,
    optics: Optics = DEFAULT_OPTICS,
    tremor: float = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """Its uint8 frames, each with fresh speckle, and their speckle-free pictures in 0..1."""
    skin = SimulatedSkin((shape[0] + 2 * MARGIN_PX, shape[1] + 2 * MARGIN_PX), seed, optics)
    rng = np.random.default_rng([seed, 4])
    pose = np.zeros(3)
    looks = []
    for frame in range(frames):
        pose = 0.9 * pose + tremor * rng.normal(0, TREMOR_PX)
        down, tilt, across = pose
        matrix = np.array([[1, 0, MARGIN_PX + across], [2 * tilt / shape[1], 1, MARGIN_PX + down - tilt]])
        amplitude = np.sqrt(skin.reflectivity(frame * planes_apart))
        flags = cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP
        seen = cv2.warpAffine(amplitude, matrix, shape[::-1], flags=flags, borderMode=cv2.BORDER_REFLECT)
        looks.append(image(seen**2, optics, 1, rng))
    speckled = np.array([from_unit(look.repeats[0], np.uint8) for look in looks])
    return speckled, np.array([look.clean for look in looks])
