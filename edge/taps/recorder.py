"""Starts the recorder, decides which frames it gets, and knows what it has missed and whether it lives."""

import errno
import os
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from edge.taps.channel import Lender, Message
from edge.taps.lent import Exam, ServerFacts
from edge.taps.marker import read_marker
from edge.taps.slots import Slots
from firmware_bridge.errors import UserError
from firmware_bridge.wire import Header

STALLED_S = 2.0
PATIENCE_S = 20  # at the end; systemd waits 30
NO_NEWS: Message = {
    "frames": 0,
    "missing": 0,
    "acquisitions": {},
    "earlier": [],
    "error": "",
    "sealed": False,
}


class RecorderTap:
    """With no `headless` exam, it records only on the page's orders."""

    def __init__(self, folder: Path, slots: Slots, facts: ServerFacts, headless: Exam | None) -> None:
        _prepare(folder)
        self.folder = folder.resolve()
        self.link = Lender("edge.recorder", slots, facts, {"folder": str(self.folder), "marks": not headless})
        self.running: Exam | None = None  # the exam that frames join now
        self._headless = bool(headless)
        self._exam: Exam | None = None  # the latest, also once it is interrupted or stopped
        self._interruption = ""
        self._sender: int | None = None
        self._previous: Header | None = None
        self._news = NO_NEWS
        self._heard_at = float("inf")
        self._missed = 0
        unfinished, acquisitions = read_marker(folder)
        if headless:
            self._begin(headless, [])
        elif unfinished:
            self._begin(unfinished, acquisitions)
            self._interrupt("restart")

    @property
    def holds_sender(self) -> bool:
        """Whether a named subject is being recorded, whose probe may pause for as long as it likes."""
        return bool(self.running and self.running.subject) and self._sender is not None

    def obey(self, order: Message) -> None:
        """An order that is given twice is obeyed once."""
        if "start" in order:
            exam = Exam(**order["start"])
            if not self.running or (exam.subject, exam.site) != (self.running.subject, self.running.site):
                self._begin(exam, [])
        elif "resume" in order and self._interruption:
            self._run()
        elif "stop" in order and (self.running or self._interruption):
            self.running = None
            self._interruption = ""
            self._news = {**self._news, "sealed": False}
            self.link.send({"end": True})

    def admits(self, header: Header, sender: int) -> bool:
        """Whether this frame is to be recorded. If so, `count` must follow."""
        if self.running and self._sender not in (None, sender) and not self._headless:
            self._interrupt("sender")
        if not self.running:
            return False
        if self._previous and sender == self._sender:
            self._missed += max(0, header.sequence - self._previous.sequence - 1)
        self._sender = sender
        self._previous = header
        return True

    def count(self, lent: bool) -> None:
        self._missed += not lent

    def listen(self) -> None:
        for news in self.link.receive():
            self._hear(news)

    def report(self) -> Message:
        """With no subject in it, since any client may ask."""
        news = self._news
        return {
            "state": self._state(),
            "acquisition": next(reversed(news["acquisitions"].values()), None),
            "frames": news["frames"],
            "missing": news["missing"] + self._missed + self.link.lost,
            "minutes_left": news.get("minutes_left"),
            "error": news["error"],
        }

    def page_report(self) -> Message:
        return {
            **self.report(),
            "folder": str(self.folder),
            "exam": self._exam and asdict(self._exam),
            "running": bool(self.running),
            "interruption": self._interruption,
            **{name: self._news[name] for name in ("acquisitions", "earlier", "sealed")},
        }

    def status(self) -> str:
        report = self.report()
        state = report["state"]
        minutes = report["minutes_left"]
        if state == "recording":
            text = f"recorded {report['frames']}" + ("" if minutes is None else f", {minutes:.0f} min left")
        elif state in ("starting", "stopped"):
            text = f"recorder {state}"
        else:
            text = f"RECORDER {state.upper()}" + (f" ({report['error']})" if state == "failed" else "")
        return text + (f", {report['missing']} MISSING" if report["missing"] else "")

    def close(self) -> None:
        for news in self.link.close(PATIENCE_S):
            self._hear(news)
        report = self.report()
        if self.link.process.returncode is None:
            print(
                f"The recorder has {len(self.link.lent)} frames still to write, and will end when the disk "
                f"lets it; {report['missing']} missing.",
                file=sys.stderr,
            )
        elif self.running or report["frames"]:
            print(
                f"Recorded {report['frames']} frames since the recorder was last started; "
                f"{report['missing']} missing."
            )

    def _begin(self, exam: Exam, earlier: list[str]) -> None:
        self._exam = exam
        self._news = {**NO_NEWS, "earlier": earlier, "error": self._news["error"]}
        self._missed = 0
        self.link.send({"begin": asdict(exam), "earlier": earlier})
        self._run()

    def _run(self) -> None:
        self.running = self._exam
        self._interruption = ""
        self._sender = None

    def _interrupt(self, cause: str) -> None:
        self.running = None
        self._interruption = cause

    def _hear(self, news: Message) -> None:
        self._heard_at = time.monotonic()
        if news["exam"] == (self._exam and self._exam.id):  # or it is about the one before
            self._news = news

    def _state(self) -> str:
        if not self.link.alive:
            return "dead"
        if time.monotonic() - self._heard_at > STALLED_S:
            return "stalled"
        if self._news["error"]:
            return "failed"
        if self._interruption:
            return "interrupted"
        if self._heard_at == float("inf"):
            return "starting"
        return "recording" if self.running else "stopped"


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
