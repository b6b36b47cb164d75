"""What the frame loop sends, kept for the pages: the frames of one scene, and how all is going.

A scene is one sender's frames within one exam, or between two. Nothing is kept from one for the next.
"""

import secrets
import time
from dataclasses import asdict

import numpy as np
from cachetools import TTLCache

from edge.measures.signal import signal_levels
from edge.taps.channel import Borrower, Message
from edge.taps.lent import Exam, Lent
from edge.viewer.clips import Clip
from edge.viewer.history import LOOP_BYTES, SWEEP_BYTES, History
from edge.viewer.pace import Pace
from edge.viewer.shot import Facts, Shot, greys, shared_facts
from firmware_bridge.wire import Flag

STATUS_LIFE_S = 3.0  # a frame loop that hangs must not seem to be counting and recording still
LEVELS_EVERY_S = 0.25
HOLD_S = 1.0  # of a warning about the signal
CLIP_LIFE_S = 120  # after a page last named it
SMALLEST_CLIP_BYTES = 8 << 20
CLIP_BYTES = LOOP_BYTES + SWEEP_BYTES + 2 * SMALLEST_CLIP_BYTES


class PageFeed:
    def __init__(self, link: Borrower) -> None:
        self.history = History()
        self.clips: TTLCache[str, Clip] = TTLCache(CLIP_BYTES, CLIP_LIFE_S, getsizeof=_size_of)
        self.run = secrets.token_hex(8)  # tells a page that the server was restarted
        self._link = link
        self._exam: Exam | None = None
        self._exam_id = ""  # the latest, also once it has stopped
        self._status: Message = {}
        self._status_at = time.monotonic()
        self._last: Lent | None = None
        self._shared: Facts = {}
        self._scenes = 0
        self._serial = 0
        self._sweep = 0
        self._outside: dict[str, str] = {}
        self._outside_at = 0.0
        self._levels_at = 0.0
        self._pace = Pace()

    def update(self) -> None:
        frames = []
        for message in self._link.receive():
            if "frame" in message:
                frames.append(Lent.from_json(message["frame"]))
                self._keep(frames[-1])
                continue
            if "exam" in message:
                self._change_exam(message.pop("exam"))
            self._status |= message
            self._status_at = time.monotonic()
        self._link.give_back(frames)
        self.clips.expire()

    def news(self) -> Message:
        now = time.monotonic()
        hangs = now - self._status_at > STATUS_LIFE_S
        return {
            "run": self.run,
            "exam": self._exam_id,
            "server": asdict(self._link.server),
            "hangs": hangs,
            "pause_ms": self._pace.pause_ms(now, self._status.get("stream", {}).get("dropping", False)),
            "waited_s": self._last and now - self._last.offered_at,
            **({} if hangs else self._status),
        }

    def _change_exam(self, fields: Message | None) -> None:
        self._exam = Exam(**fields) if fields else None
        if self._exam and self._exam.id != self._exam_id:
            self._exam_id = self._exam.id
            self.clips.clear()
        self._change_scene()

    def _change_scene(self) -> None:
        self.history = History()
        self._last = None
        self._scenes += 1
        self._outside = {}
        self._levels_at = 0.0

    def _keep(self, frame: Lent) -> None:
        header = frame.header
        if self._last and self._last.sender != frame.sender:
            self._change_scene()
        if self._last is None or frame.kind != self._shared["kind"]:
            self._shared = self._shared_facts(frame)
            self._sweep += 2
        elif header.volume != self._last.header.volume:
            self._sweep += 1
        self._pace.note(frame)
        self._last = frame
        self._serial += 1
        pair = greys(frame.pixels(self._link.memory))
        self._judge_signal(pair[0])
        facts = {
            "serial": self._serial,
            "sequence": str(header.sequence),  # JavaScript's numbers hold only 53 bits
            "position": header.position,
            "sweep": self._sweep,
            "time_ms": frame.recorded_ns // 1_000_000,
            "age_s": frame.age_ns / 1e9,
            "outside": self._outside,
        }
        self.history.add(Shot(pair, self._shared | facts))

    def _shared_facts(self, frame: Lent) -> Facts:
        server = self._link.server
        replayed = bool(frame.header.flags & Flag.REPLAYED)
        return {
            **shared_facts(frame.info(server, self._exam), frame.shape, server.model_id, replayed),
            "scene": f"{self.run}-{self._scenes}",
            "exam": self._exam and self._exam.id,
            "kind": frame.kind,
        }

    def _judge_signal(self, raw: np.ndarray) -> None:
        """Notes the levels that are "low" or "high" for the model."""
        now = time.monotonic()
        trained = self._link.server.signal_range
        if not trained or now - self._levels_at < LEVELS_EVERY_S:
            return
        self._levels_at = now
        levels = signal_levels(raw)
        outside = {
            name: "low" if levels[name] < low else "high"
            for name, (low, high) in trained.items()
            if not low <= levels[name] <= high
        }
        if outside or now - self._outside_at > HOLD_S:
            self._outside = outside
            self._outside_at = now


def _size_of(clip: Clip) -> int:
    return min(max(clip.nbytes, SMALLEST_CLIP_BYTES), CLIP_BYTES)
