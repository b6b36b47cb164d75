"""Writes what the frame loop lends it, and reports how it is doing."""

import contextlib
import sys
import time
from collections import deque
from pathlib import Path

import numpy as np

from edge.recorder.archive import Acquisition, Archive
from edge.recorder.segment import SEGMENT_BYTES
from edge.taps.channel import Borrower, Message
from edge.taps.lent import Exam, Lent
from edge.taps.marker import remove_marker, write_marker
from firmware_bridge.readers.recordings import HEADER, Kind
from firmware_bridge.wire import Flag

POLL_S = 0.02  # taking frames in batches spares the frame loop the cost of waking this process
REPORT_S = 0.2
RETRY_S = 1.0
REPORTED_ACQUISITIONS = 32


class Recorder:
    def __init__(self, link: Borrower) -> None:
        self._link = link
        self._archive = Archive(Path(link.settings["folder"]))
        self._exam: Exam | None = None
        self._ended = True
        self._earlier: list[str] = []  # the exam's acquisitions from before a restart
        self._acquisitions: dict[str, Acquisition] = {}  # by `Lent.kind`
        self._marked: list[str] | None = None
        self._frames = 0
        self._missing = 0
        self._error = ""
        self._retry_at = 0.0
        self._offered_bytes = 0
        self._history = deque([(time.monotonic(), 0)], maxlen=15)  # (time, offered bytes) at each report
        self._bytes_per_s = 0.0

    def run(self) -> None:
        while self._link.alive:
            time.sleep(POLL_S)
            written: list[Lent] = []
            for message in self._link.receive():
                if "frame" in message:
                    written.append(Lent.from_json(message["frame"]))
                    self._record(written[-1])
                else:
                    self._obey(message)
                if self._report_is_due():
                    self._link.give_back(written)
                    written = []
                    self._keep_house()
            self._link.give_back(written)
            self._archive.seal_idle()
            if self._report_is_due():
                self._keep_house()
        self._archive.close()
        self._keep_house()
        if self._error:
            sys.exit(f"error: The recording is incomplete: {self._error}.")

    def _obey(self, order: Message) -> None:
        self._archive.seal_idle(0)
        self._ended = "end" in order
        self._retry_at = 0.0
        self._marked = None
        if "begin" in order:
            self._exam = Exam(**order["begin"])
            self._earlier = order["earlier"]
            self._acquisitions = {}
            self._frames = self._missing = 0
        if self._link.settings["marks"] and not order.get("earlier"):
            with contextlib.suppress(OSError):  # first, so that a full disk cannot leave the last subject's
                remove_marker(self._archive.folder)
        self._mark()

    def _record(self, frame: Lent) -> None:
        pair = frame.pixels(self._link.memory)
        self._offered_bytes += pair.nbytes
        if time.monotonic() < self._retry_at:
            self._missing += 1
            return
        fields = {**frame.header._asdict(), **frame._asdict()}
        row = np.array([tuple(fields[name] for name in HEADER.names or ())], HEADER)
        try:
            self._archive.write(
                self._acquisition_of(frame), pair[0], pair[1] if frame.denoised else None, row
            )
        except OSError as error:
            self._missing += 1
            self._fail(error)
            return
        self._frames += 1
        self._error = ""
        self._check_sealing()

    def _acquisition_of(self, frame: Lent) -> Acquisition:
        key = frame.kind
        if key not in self._acquisitions:
            server = self._link.server
            repeats = max(1, frame.header.repeat_count)
            replayed = bool(frame.header.flags & Flag.REPLAYED)
            info = frame.info(server, self._exam)
            kind = Kind(frame.shape, frame.dtype, repeats, info, server.model_id, replayed)
            self._acquisitions[key] = Acquisition(kind)
        return self._acquisitions[key]

    def _numbers(self) -> dict[str, str]:
        latest = list(self._acquisitions.items())[-REPORTED_ACQUISITIONS:]
        return {key: one.folder.name for key, one in latest if one.folder and one.frames}

    def _mark(self) -> None:
        numbers = [*self._earlier, *self._numbers().values()]
        if self._link.settings["marks"] and self._exam and not self._ended and numbers != self._marked:
            with contextlib.suppress(OSError):  # the next report tries again
                write_marker(self._archive.folder, self._exam, numbers)
                self._marked = numbers

    def _fail(self, error: OSError) -> None:
        self._error = error.strerror or str(error)
        self._retry_at = time.monotonic() + RETRY_S
        self._archive.seal_idle(0)

    def _check_sealing(self) -> None:
        try:
            self._archive.check()
        except OSError as error:
            self._fail(error)

    def _report_is_due(self) -> bool:
        return time.monotonic() - self._history[-1][0] > REPORT_S

    def _keep_house(self) -> None:
        vanished = self._archive.drop_vanished()
        self._frames -= vanished
        self._missing += vanished
        self._check_sealing()
        self._mark()
        no_folder = ""
        try:
            free_bytes = self._archive.free_bytes()
        except OSError:
            free_bytes = 0
            no_folder = f"The folder {self._archive.folder} is missing"
        if free_bytes > SEGMENT_BYTES and time.monotonic() > self._retry_at + RETRY_S:
            self._error = ""  # no frame has failed of late, and none need
        report = {
            "exam": self._exam and self._exam.id,
            "acquisitions": self._numbers(),
            "earlier": self._earlier,
            "frames": self._frames,
            "missing": self._missing,
            "minutes_left": self._minutes_of(free_bytes),
            "error": no_folder or self._error,
            "sealed": self._ended and self._archive.sealed,
        }
        if not self._link.outbox:
            self._link.send(report)

    def _minutes_of(self, free_bytes: int) -> float | None:
        now = time.monotonic()
        then, bytes_then = self._history[0]
        if self._offered_bytes > self._history[-1][1]:  # in a pause, the last rate stands
            self._bytes_per_s = (self._offered_bytes - bytes_then) / (now - then)
        self._history.append((now, self._offered_bytes))
        return round(free_bytes / self._bytes_per_s / 60, 1) if self._bytes_per_s else None


if __name__ == "__main__":
    Recorder(Borrower()).run()
