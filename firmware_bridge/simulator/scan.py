"""The simulator as a source of frames: one short volume, made ahead so that it can be played at any rate."""

from pathlib import Path

import numpy as np

from firmware_bridge.frames import PROBE_SHAPE, Shape, check_shape, from_unit
from firmware_bridge.simulator import SimulatedSkin
from firmware_bridge.source import ScanInfo, Source

POSITIONS = 32


class SimulatedScan(Source):
    def __init__(self, shape: Shape = PROBE_SHAPE, repeats: int = 6) -> None:
        check_shape(shape)
        skin, self.path, self.dtype = SimulatedSkin(shape), Path("simulator"), np.dtype(np.uint8)
        self.repeat_count, self.frame_count, self.frame_shape = repeats, POSITIONS, shape
        self.info = ScanInfo(
            "simulated", "skin", pixel_um=skin.optics.pixel_um, profiled=True, simulated=True
        )
        scans = (skin.scan(position, repeats) for position in range(POSITIONS))
        self._scans = [(from_unit(looks.repeats, self.dtype), looks.clean) for looks in scans]

    def read(self, repeat: int, frame: int) -> np.ndarray:
        return self._scans[frame][0][repeat]

    def noise_free(self, frame: int) -> np.ndarray:
        return self._scans[frame][1]

    def close(self) -> None:
        self._scans.clear()
