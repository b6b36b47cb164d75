"""The folder of recordings: numbers acquisitions and their segments, and never reuses a number."""

import contextlib
import itertools
import os
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from edge.recorder.segment import DRAFT_SUFFIX, Segment
from firmware_bridge.readers.recordings import Kind

MAX_UNSEALED = 8
ABANDONED_S = 60


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.acquisition: Path | None = None
        self._kind: Kind | None = None
        self._segment: Segment | None = None
        self._segment_count = 0
        self._sealer = ThreadPoolExecutor(1)
        self._unsealed: deque[Future] = deque()
        for draft in folder.glob(f"[0-9]*/.[0-9]*-[0-9]*{DRAFT_SUFFIX}"):  # left by a killed recorder
            with contextlib.suppress(OSError):
                if time.time() - draft.stat().st_mtime > ABANDONED_S:
                    draft.unlink()

    def write(self, kind: Kind, raw: np.ndarray, clean: np.ndarray | None, header: np.ndarray) -> None:
        if kind != self._kind:
            self.end_acquisition()
            self._kind = kind
        if not self._segment:
            if not (self.acquisition and self.acquisition.is_dir()):
                self.acquisition, self._segment_count = self._new_acquisition(), 0
            path = self.acquisition / f"{self.acquisition.name}-{self._segment_count + 1:05}.h5"
            self._segment = Segment.largest(path, kind)
            self._segment_count += 1
        self._segment.append(raw, clean, header)
        if self._segment.count == self._segment.capacity:
            self.end_segment()

    def end_segment(self) -> None:
        if self._segment:
            self._unsealed.append(self._sealer.submit(self._segment.seal))
            self._segment = None

    def end_acquisition(self) -> None:
        self.end_segment()
        self.acquisition = None

    def close(self) -> None:
        self.end_segment()
        self._sealer.shutdown()

    def check(self) -> None:
        """Raise what went wrong in sealing. Waits if the disk has fallen far behind."""
        while self._unsealed and (self._unsealed[0].done() or len(self._unsealed) > MAX_UNSEALED):
            self._unsealed.popleft().result()

    def free_bytes(self) -> int:
        disk = os.statvfs(self.folder)
        return disk.f_bavail * disk.f_frsize + (self._segment.free_bytes if self._segment else 0)

    def _new_acquisition(self) -> Path:
        taken = [int(path.name) for path in self.folder.iterdir() if path.name.isdecimal()]
        numbers = itertools.count(max(taken, default=0) + 1)
        while True:
            path = self.folder / f"{next(numbers):04}"
            with contextlib.suppress(FileExistsError):  # another recorder got there first
                path.mkdir(0o700)
                return path
