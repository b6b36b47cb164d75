"""The status line and the counters' file, from a thread of their own: a terminal or a disk can stall."""

import json
import re
import shutil
import sys
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from firmware_bridge.output import atomic_output

LOG_EVERY_S = 10
SILENT_S = 1
TROUBLES = ("missing", "refused", "busy", "undelivered", "unfollowed", "rejected")


class StatusLine:
    def __init__(self, counters: dict[str, Any], file: Path | None) -> None:
        self.counters, self.tail = counters, ""  # the frame loop replaces these
        self._file, self._terminal, self._done = file, sys.stdout.isatty(), threading.Event()
        self._said: dict[str, object] = {}
        self._save()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self, counters: dict[str, Any]) -> None:
        self.counters = counters
        self._done.set()
        self._thread.join(2)

    def _run(self) -> None:
        for second in count():
            done = self._done.wait(1)
            with suppress(OSError):
                self._save()
            with suppress(OSError):
                self._show(self.counters, second, done)
            if done:
                return

    def _save(self) -> None:
        if self._file:
            with atomic_output(self._file) as draft:
                draft.write_text(json.dumps(self.counters) + "\n")

    def _show(self, counters: dict[str, Any], second: int, done: bool) -> None:
        for name in ("last_refusal", "last_rejection"):
            if counters[name] and self._is_news(name, counters[name]):
                self._print("Refused a frame. " * (name == "last_refusal") + counters[name])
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
        said, self._said[topic] = self._said.get(topic), value
        return said != value

    def _print(self, text: str, end: str = "\n") -> None:
        print("\r\033[K" * self._terminal + text, end=end, flush=True)
