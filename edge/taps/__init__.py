"""The frame loop's side of the viewer and the recorder, each of which is a process of its own."""

import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import numpy as np

from edge.taps.channel import Message, encode
from edge.taps.lent import Exam, Lent, ServerFacts
from edge.taps.recorder import RecorderTap
from edge.taps.slots import Slots
from edge.taps.viewer import ViewerTap
from firmware_bridge.wire import Header

EXCHANGE_S = 0.02


class Taps:
    """Only `close` ever waits."""

    def __init__(
        self,
        facts: ServerFacts,
        view: int | None = None,
        record: Path | None = None,
        subject: str = "",
        site: str = "",
    ) -> None:
        self.exam: Exam | None = None  # which frames belong to now
        self.holds_sender = False
        self._viewer: ViewerTap | None = None
        self._recorder: RecorderTap | None = None
        self._exchange_at = 0.0
        headless = Exam(subject, site) if view is None else None
        with ExitStack() as stack:
            if view is not None or record is not None:
                self._slots = Slots()
                stack.callback(self._slots.close)
            if view is not None:
                self._viewer = ViewerTap(view, self._slots, facts, record)
                stack.callback(self._viewer.close)
            if record is not None:
                self._recorder = RecorderTap(record, self._slots, facts, headless)
                stack.callback(self._recorder.close)
                self._follow_recorder(self._recorder)
            self.close = stack.pop_all().close
        self.url = self._viewer and self._viewer.url

    def offer(
        self,
        header: Header,
        raw: np.ndarray,
        clean: np.ndarray | None,
        sender: int = 0,
        scaled_here: bool = False,
        age_ns: int = 0,
        waited_ns: int = 0,
    ) -> None:
        """Copy a frame for showing and recording. `clean` is None for one that live mode skipped."""
        recorder = self._recorder
        if recorder:
            admitted = recorder.admits(header, sender)
            self._follow_recorder(recorder)
            recorder = recorder if admitted else None
        size = 2 * raw.nbytes
        viewer = self._viewer if self._viewer and clean is not None and self._viewer.has_room(size) else None
        slot = self._slots.take(size) if viewer or recorder else None
        if slot is None:
            return recorder.count(lent=False) if recorder else None
        frame = Lent(
            header=header,
            slot=slot,
            shape=(raw.shape[0], raw.shape[1]),
            dtype=raw.dtype.str,
            column_major=raw.flags.f_contiguous,
            denoised=clean is not None,
            sender=sender,
            scaled_here=scaled_here,
            age_ns=age_ns,
            waited_ns=waited_ns,
            recorded_ns=time.time_ns(),
            offered_at=time.monotonic(),
        )
        pair = frame.pixels(self._slots.memory)
        pair[0] = raw
        if clean is not None:
            pair[1] = clean
        message = encode({"frame": frame})
        if recorder:
            recorder.count(recorder.link.lend(slot, message))
        if viewer:
            viewer.link.lend(slot, message)
        self._slots.release(slot)

    def exchange(self) -> None:
        """Call this between frames, and with none too: each of the page's orders falls between two."""
        now = time.monotonic()
        if now < self._exchange_at:
            return
        self._exchange_at = now + EXCHANGE_S
        orders = self._viewer.link.receive() if self._viewer else []
        if self._recorder:
            self._recorder.listen()
            for order in orders:
                self._recorder.obey(order)
                self._follow_recorder(self._recorder)

    def publish(self, stream: Message) -> None:
        """Tell the viewer how the followed stream and the recorder are doing."""
        if self._viewer and not self._viewer.link.outbox:
            recorder = self._recorder and self._recorder.page_report()
            self._viewer.link.send({"stream": stream, "recorder": recorder})

    def report(self) -> Message:
        return {
            "viewer": self._viewer and ("running" if self._viewer.link.alive else "dead"),
            "recorder": self._recorder and self._recorder.report(),
        }

    def status(self) -> str:
        parts = [self._recorder.status()] if self._recorder else []
        if self._viewer and not self._viewer.link.alive:
            parts.append("VIEWER DEAD")
        return "  ".join(parts)

    def _follow_recorder(self, recorder: RecorderTap) -> None:
        self.holds_sender = recorder.holds_sender
        if recorder.running is not self.exam:
            self.exam = recorder.running
            if self._viewer:
                exam = self.exam and asdict(self.exam)
                self._viewer.link.send({"exam": exam, "recorder": recorder.page_report()})

    def __enter__(self) -> "Taps":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
