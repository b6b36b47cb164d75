"""The status line and the counters' file, from a thread of their own: a terminal or a disk can stall."""

import json
import re
import shutil
import sys
import threading
from collections import deque
from contextlib import suppress
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from firmware_bridge.console import unfiltered
from firmware_bridge.errors import UserError
from firmware_bridge.output import checked_output, json_kind

LOG_EVERY_S = 10
SILENT_S = 1
TROUBLES = ("missing", "refused", "busy", "undelivered", "unfollowed", "rejected")
COUNTERS = json_kind("file of counters", "received", "denoised", "dropped")
TOO_MANY_DROPPED = 0.02


class StatusLine:
    def __init__(self, counters: dict[str, Any], file: Path | None, advice: str) -> None:
        """`advice` is given once, when live frames are being dropped."""
        self.counters = counters  # the frame loop replaces this and the next
        self.tail = ""
        self._file = file
        self._advice = advice
        self._terminal = sys.stdout.isatty()
        self._done = threading.Event()
        self._recent = deque([counters], maxlen=4)  # a second apart
        self._said: dict[str, object] = {}
        self._save(replace=True)  # the command has checked what is there now
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self, counters: dict[str, Any]) -> None:
        self.counters = counters
        self._done.set()
        self._thread.join(2)

    def _run(self) -> None:
        for second in count():
            done = self._done.wait(1)
            with suppress(OSError, UserError):  # another program's file may have taken its place
                self._save()
            with suppress(OSError):
                self._advise(self.counters)
                self._show(self.counters, second, done)
            if done:
                return

    def _save(self, replace: bool = False) -> None:
        if self._file:
            with checked_output(self._file, COUNTERS, replace=replace) as draft:
                draft.write_text(json.dumps(self.counters) + "\n")

    def _advise(self, counters: dict[str, Any]) -> None:
        """One stall is no reason: frames must have been dropped in each of the last seconds."""
        self._recent.append(counters)
        dropping = [
            now["dropped"] - then["dropped"] > TOO_MANY_DROPPED * (now["received"] - then["received"])
            for then, now in pairwise(self._recent)
        ]
        if self._advice and sum(dropping) == 3:
            self._print(f"This engine is dropping live frames. {self._advice}")
            self._advice = ""

    def _show(self, counters: dict[str, Any], second: int, done: bool) -> None:
        for name, lead in (("last_refusal", "Refused a frame. "), ("last_rejection", "")):
            if counters[name] and self._is_news(name, counters[name]):
                self._print(lead + counters[name])
        flowing = counters["p50_ms"] is not None and counters["silent_s"] < SILENT_S
        if done:
            state = "stopped"
        elif flowing:
            state = "{fps:.0f} frames/s, p50 {p50_ms:.2f} ms, p99 {p99_ms:.2f} ms".format(**counters)
        else:
            state = (
                f"no frames for {counters['silent_s']:.0f} s"
                if counters["silent_s"]
                else "waiting for frames"
            )
        counts = [
            f"{counters[name]} {name}" for name in ("denoised", "dropped", *filter(counters.get, TROUBLES))
        ]
        clipped = counters["clipped_percent"] and "{clipped_percent}% clipped by the profile".format(
            **counters
        )
        line = " | ".join(filter(None, (state, ", ".join(counts), clipped, self.tail)))
        # A log gets a line now and then while frames flow, and otherwise only when something has changed.
        news = second // LOG_EVERY_S if flowing else (counters["received"], re.sub(r"\d", "", self.tail))
        if self._terminal and not done:
            self._print(line[: shutil.get_terminal_size().columns - 1], end="")
        elif self._is_news("state", (done, news)):
            self._print(line)

    def _is_news(self, topic: str, value: object) -> bool:
        said = self._said.get(topic)
        self._said[topic] = value
        return said != value

    def _print(self, text: str, end: str = "\n") -> None:
        erase = "\r\033[K" if self._terminal else ""
        unfiltered(sys.stdout).write(erase)
        print(text, end=end, flush=True)
