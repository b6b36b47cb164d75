"""Getting the engine ready for a size of frame, before a live stream would have to wait for it."""

import math

import numpy as np

from edge.denoiser import Denoiser
from edge.timing import noise_frame, time_calls, usual_shape
from firmware_bridge import wire
from firmware_bridge.frames import PROBE_FPS, Shape

TIMING_S = 0.15
PERIOD_MS, STALE_MS = 1000 / PROBE_FPS, wire.STALE_NS / 1e6


class WarmEngine:
    """It starts ready for the usual size, and knows what a frame of it takes, compounding included."""

    def __init__(self, denoiser: Denoiser) -> None:
        self.denoiser = denoiser
        self.shape = usual_shape(denoiser.frame_shapes)
        frame, live = noise_frame(self.shape), denoiser.live()
        clean = np.empty_like(frame)
        for _ in range(denoiser.compound):
            live(frame, clean)
        self.frame_ms = time_calls(lambda: live(frame, clean), TIMING_S).p50_ms
        self.prepare(self.shape, frame.dtype, side_by_side=True)

    def prepare(self, shape: Shape, dtype: np.dtype, side_by_side: bool) -> None:
        self.denoiser(np.zeros(shape, dtype))
        frame_ms = self.frame_ms * math.prod(shape) / math.prod(self.shape)
        if side_by_side and gains_side_by_side(frame_ms, self.denoiser.threads):
            self.denoiser.live().prepare_side_by_side(shape, dtype)


def gains_side_by_side(frame_ms: float, cores: int) -> bool:
    """A frame to a core is a third quicker where the probe's client shares the cores.

    It is of no use to an engine that never falls behind, nor where a frame for each core would go stale.
    """
    return frame_ms > PERIOD_MS / 2 and cores * max(frame_ms, PERIOD_MS) <= STALE_MS
