"""The folder of recordings: numbers acquisitions and their segments, and never reuses a number."""

import contextlib
import itertools
import os
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.recorder.segment import DRAFT_SUFFIX, Segment
from firmware_bridge.readers.recordings import Kind

MAX_OPEN = 4  # segments, so that a probe may alternate between kinds of frame
MAX_UNSEALED = 8
IDLE_S = 2.0  # after this long without frames a segment is sealed
ABANDONED_S = 60


@dataclass(eq=False)
class Acquisition:
    kind: Kind
    folder: Path | None = None  # made with its first frame
    frames: int = 0
    segments: int = 0
    written_at: float = 0.0


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._open: dict[Acquisition, Segment] = {}
        self._highest = 0  # a snapshot may bear the number of a folder that has since been moved
        self._sealer = ThreadPoolExecutor(1)
        self._unsealed: deque[Future] = deque()
        for draft in folder.glob(f"[0-9]*/.[0-9]*-[0-9]*{DRAFT_SUFFIX}"):  # left by a killed recorder
            with contextlib.suppress(OSError):
                if time.time() - draft.stat().st_mtime > ABANDONED_S:
                    draft.unlink()

    @property
    def sealed(self) -> bool:
        return not (self._open or self._unsealed)

    def write(
        self, acquisition: Acquisition, raw: np.ndarray, clean: np.ndarray | None, header: np.ndarray
    ) -> None:
        segment = self._open.get(acquisition) or self._new_segment(acquisition)
        segment.append(raw, clean, header)
        acquisition.frames += 1
        acquisition.written_at = time.monotonic()
        if segment.count == segment.capacity:
            self._seal(acquisition)

    def seal_idle(self, idle_s: float = IDLE_S) -> None:
        for acquisition in list(self._open):
            if time.monotonic() - acquisition.written_at >= idle_s:
                self._seal(acquisition)

    def drop_vanished(self) -> int:
        """How many frames went with a folder that was removed while it was being written."""
        frames = 0
        for acquisition, segment in list(self._open.items()):
            if not segment.path.parent.is_dir():
                frames += acquisition.frames
                self._seal(acquisition)
        return frames

    def close(self) -> None:
        self.seal_idle(0)
        self._sealer.shutdown()

    def check(self) -> None:
        """Raise what went wrong in sealing. Waits if the disk has fallen far behind."""
        while self._unsealed and (self._unsealed[0].done() or len(self._unsealed) > MAX_UNSEALED):
            self._unsealed.popleft().result()

    def free_bytes(self) -> int:
        disk = os.statvfs(self.folder)
        return disk.f_bavail * disk.f_frsize + sum(segment.free_bytes for segment in self._open.values())

    def _seal(self, acquisition: Acquisition) -> None:
        self._unsealed.append(self._sealer.submit(self._open.pop(acquisition).seal))

    def _new_segment(self, acquisition: Acquisition) -> Segment:
        if len(self._open) == MAX_OPEN:
            self._seal(min(self._open, key=lambda other: other.written_at))
        if not (acquisition.folder and acquisition.folder.is_dir()):
            acquisition.folder = self._new_folder()
            acquisition.frames = acquisition.segments = 0
        path = acquisition.folder / f"{acquisition.folder.name}-{acquisition.segments + 1:05}.h5"
        self._open[acquisition] = Segment.largest(path, acquisition.kind)
        acquisition.segments += 1
        return self._open[acquisition]

    def _new_folder(self) -> Path:
        taken = [int(path.name) for path in self.folder.iterdir() if path.name.isdecimal()]
        numbers = itertools.count(max([*taken, self._highest]) + 1)
        while True:
            self._highest = next(numbers)
            path = self.folder / f"{self._highest:04}"
            with contextlib.suppress(FileExistsError):  # another recorder got there first
                path.mkdir(0o700)
                return path
