"""Writes what the frame loop lends it, obeys the page's orders, and reports how it is doing."""

import contextlib
import sys
import time
from collections import deque
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.recorder.archive import Archive
from edge.taps.channel import Borrower, Message, describe
from firmware_bridge.readers.recordings import HEADER, Kind
from firmware_bridge.wire import Flag

POLL_S = 0.02  # taking frames in batches spares the frame loop the cost of waking this process
REPORT_S = 0.2
IDLE_S = 2.0  # after this long without frames the open segment is sealed
RETRY_S = 1.0


class Recorder:
    def __init__(self, link: Borrower) -> None:
        self._link, self._archive = link, Archive(Path(link.settings["folder"]))
        self._recording, self._label = True, {"subject": "", "site": ""}
        self._frames = self._missing = self._offered_bytes = 0
        self._error, self._retry_at, self._frame_at = "", 0.0, 0.0
        self._history = deque([(time.monotonic(), 0)], maxlen=15)  # (time, offered bytes) at each report
        self._bytes_per_s = 0.0

    def run(self) -> None:
        while self._link.alive:
            time.sleep(POLL_S)
            for message in self._link.receive():
                if "frame" in message:
                    self._record(message["frame"])
                    self._link.give_back([message["frame"]])
                else:
                    self._obey(message)
                self._keep_house()
            self._keep_house()
            if time.monotonic() - self._frame_at > IDLE_S:
                self._archive.end_segment()
        self._archive.close()
        self._keep_house()
        self._link.send(self._report())
        if self._error:
            sys.exit(f"error: The recording is incomplete: {self._error}.")

    def _obey(self, order: Message) -> None:
        self._archive.end_acquisition()
        self._recording, self._error, self._retry_at = "start" in order, "", 0.0
        if self._recording:
            self._label, self._frames, self._missing = order["start"], 0, 0

    def _record(self, frame: Message) -> None:
        pair, self._frame_at = self._link.pixels(frame), time.monotonic()
        self._offered_bytes += pair.nbytes
        if self._frame_at < self._retry_at:
            self._missing += 1
            return
        header, info = describe(frame, self._link.settings)
        info = replace(info, subject=self._label["subject"], site=self._label["site"])
        model_id, replayed = self._link.settings["model_id"], bool(header.flags & Flag.REPLAYED)
        kind = Kind(pair[0].shape, frame["dtype"], max(1, header.repeat_count), info, model_id, replayed)
        fields = {**header._asdict(), **frame}
        row = np.array([tuple(fields[name] for name in HEADER.names or ())], HEADER)
        try:
            self._archive.write(kind, pair[0], pair[1] if frame["denoised"] else None, row)
        except OSError as error:
            self._missing += 1
            self._fail(error)
        else:
            self._frames, self._error = self._frames + 1, ""

    def _fail(self, error: OSError) -> None:
        self._error, self._retry_at = error.strerror or str(error), time.monotonic() + RETRY_S
        self._archive.end_segment()

    def _keep_house(self) -> None:
        try:
            self._archive.check()
        except OSError as error:
            self._fail(error)
        if time.monotonic() - self._history[-1][0] > REPORT_S and not self._link.outbox:
            self._link.send(self._report())

    def _report(self) -> Message:
        now, (then, bytes_then) = time.monotonic(), self._history[0]
        if self._offered_bytes > self._history[-1][1]:  # in a pause, the last rate stands
            self._bytes_per_s = (self._offered_bytes - bytes_then) / (now - then)
        self._history.append((now, self._offered_bytes))
        minutes_left = None
        with contextlib.suppress(OSError, ZeroDivisionError):
            minutes_left = round(self._archive.free_bytes() / self._bytes_per_s / 60, 1)
        return {
            "state": "failed" if self._error else "recording" if self._recording else "stopped",
            "acquisition": self._archive.acquisition and self._archive.acquisition.name,
            "frames": self._frames,
            "missing": self._missing,
            "minutes_left": minutes_left,
            "error": self._error,
            "label": self._label,
        }


if __name__ == "__main__":
    Recorder(Borrower()).run()
