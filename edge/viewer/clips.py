"""Frames that a page can go through: a frozen loop, or an acquisition on disk."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from edge.viewer.shot import Band, Facts, Shot, band_means, greys, shared_facts
from firmware_bridge.errors import UserError
from firmware_bridge.readers.recordings import Arrivals

LONGEST_STEP_MS = 200  # playing skips the rest of a pause


class Clip(ABC):
    """Its arrays have an entry for each frame, in the order of time."""

    positions: np.ndarray
    sweeps: np.ndarray  # counts up by one with each volume, and by two where the last is not comparable
    times_ms: np.ndarray
    first = 0  # frames before it are there for the en-face picture alone, and not at the full rate
    finished = False  # whether its last sweep is
    nbytes = 0

    @abstractmethod
    def shot(self, index: int) -> Shot: ...

    @abstractmethod
    def row(self, index: int, band: Band) -> np.ndarray:
        """The raw and the denoised mean of each A-line over the band."""

    def summary(self) -> Facts:
        steps_ms = np.diff(self.times_ms[self.first :]).clip(0, LONGEST_STEP_MS)
        fps = 1000 * len(steps_ms) / max(int(steps_ms.sum()), 1)
        return {"count": len(self.times_ms), "first": self.first, "fps": fps}


class HeldClip(Clip):
    """Holds on to frames that are in memory already."""

    def __init__(self, loop: Iterable[Shot], sweep: Iterable[Shot] = ()) -> None:
        recent = set(loop)
        self.shots = sorted(recent.union(sweep), key=lambda shot: shot.facts["serial"])
        self.first = len(self.shots) - len(recent)
        self.nbytes = sum(shot.pair.nbytes for shot in self.shots)
        self.positions = self._column("position")
        self.sweeps = self._column("sweep")
        self.times_ms = self._column("time_ms")

    def shot(self, index: int) -> Shot:
        return self.shots[index]

    def row(self, index: int, band: Band) -> np.ndarray:
        return self.shots[index].row(band)

    def _column(self, name: str) -> np.ndarray:
        return np.array([shot.facts[name] for shot in self.shots], np.int64)


class RecordedClip(Clip):
    """The frames that were denoised, as the live view has them."""

    finished = True

    def __init__(self, folder: Path) -> None:
        self._arrivals = Arrivals(folder)
        self._denoised = np.flatnonzero(self._arrivals.headers["denoised"])
        if not len(self._denoised):
            raise UserError(f"No frame of {folder} was denoised. Run edge-denoise on it.")
        headers = self._arrivals.headers[self._denoised]
        self._sequences = headers["sequence"]
        self.positions = headers["position"].astype(np.int64)
        self.times_ms = (headers["recorded_ns"] // 1_000_000).astype(np.int64)
        new_volume = headers["volume"][1:] != headers["volume"][:-1]
        new_stream = headers["stream"][1:] != headers["stream"][:-1]
        self.sweeps = np.cumsum([0, *(new_volume + 2 * new_stream)])
        kind = self._arrivals.kind
        self._facts = shared_facts(kind.info, kind.shape, kind.model_id, kind.replayed)
        self._facts["acquisition"] = folder.name

    def shot(self, index: int) -> Shot:
        facts = {
            "sequence": str(self._sequences[index]),
            "position": int(self.positions[index]),
            "sweep": int(self.sweeps[index]),
            "time_ms": int(self.times_ms[index]),
        }
        return Shot(self._read(index, slice(None)), self._facts | facts)

    def row(self, index: int, band: Band) -> np.ndarray:
        return band_means(self._read(index, slice(*band)))

    def _read(self, index: int, depths: slice) -> np.ndarray:
        arrival = self._denoised[index]
        return greys(
            np.stack([self._arrivals.raw(arrival, depths), self._arrivals.denoised(arrival, depths)])
        )
