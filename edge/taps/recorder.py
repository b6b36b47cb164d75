"""Starts the recorder, feeds it, and knows what it has missed and whether it still lives."""

import errno
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from edge.taps.channel import Lender, Message
from firmware_bridge.errors import UserError

STALLED_S = 2.0


class RecorderTap:
    def __init__(self, folder: Path, facts: Message) -> None:
        _prepare(folder)
        self.link = Lender("edge.recorder", {**facts, "folder": str(folder.resolve())})
        self._news: Message = {"state": "starting", "frames": 0, "missing": 0}
        self._heard_at = float("inf")
        self._wanted, self._missed = True, 0

    def offer(self, frame: Message, raw: np.ndarray, clean: np.ndarray | None, never_arrived: int) -> None:
        if self._wanted:
            self._missed += never_arrived + (not self.link.lend(frame, raw, clean))

    def exchange(self, orders: list[Message]) -> None:
        for order in orders:
            self._wanted = "start" in order
            if self._wanted:
                self._missed = 0
            self.link.send(order)
        for news in self.link.receive():
            self._news, self._heard_at = news, time.monotonic()

    def report(self) -> Message:
        report = {**self._news, "missing": self._news["missing"] + self._missed}
        if not self.link.alive:
            report.update(state="dead", missing=report["missing"] + len(self.link.lent))
        elif time.monotonic() - self._heard_at > STALLED_S:
            report["state"] = "stalled"
        return report

    def status(self) -> str:
        report = self.report()
        state, minutes = report["state"], report.get("minutes_left")
        if state == "recording":
            text = f"recorded {report['frames']}" + ("" if minutes is None else f", {minutes:.0f} min left")
        elif state in ("starting", "stopped"):
            text = f"recorder {state}"
        else:
            text = f"RECORDER {state.upper()}" + (f" ({report['error']})" if state == "failed" else "")
        return text + (f", {report['missing']} MISSING" if report["missing"] else "")

    def close(self) -> None:
        *_, last = self._news, *self.link.close(patience_s=10)
        if self.link.process.returncode is None:
            print("The recorder is still writing, and will end when the disk lets it.", file=sys.stderr)
        else:
            missing = last["missing"] + self._missed + len(self.link.lent)
            print(f"Recorded {last['frames']} frames since the recorder was last started; {missing} missing.")


def _prepare(folder: Path) -> None:
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as trial:
            others_may = os.fstat(trial.fileno()).st_mode & 0o077
    except OSError as error:
        if error.errno == errno.ENOSPC:
            return  # serve all the same; the recorder shows a full disk, and resumes when there is room
        raise UserError(
            f"Cannot record in {folder}: {error.strerror}. Give --record another folder."
        ) from error
    if others_may:
        raise UserError(
            f"The disk under {folder} cannot keep a file private. Use another, or mount it with umask=077."
        )
