"""The frame loop's side of the viewer and the recorder, each of which is a process of its own."""

import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import numpy as np

from edge.graph.metadata import ModelInfo
from edge.taps.channel import Message
from edge.taps.recorder import RecorderTap
from edge.taps.viewer import ViewerTap
from firmware_bridge.source import ScanInfo
from firmware_bridge.wire import Header


class Taps:
    """Only `close` ever waits."""

    def __init__(
        self, view: int | None, record: Path | None, model: ModelInfo, engine: str, info: ScanInfo
    ) -> None:
        facts: Message = {"model_id": model.id, "engine": engine, "signal_range": model.signal_range}
        facts["info"] = asdict(info)
        self._viewer: ViewerTap | None = None
        self._recorder: RecorderTap | None = None
        with ExitStack() as stack:
            if view is not None:
                self._viewer = ViewerTap(view, facts)
                stack.callback(self._viewer.close)
            if record is not None:
                self._recorder = RecorderTap(record, facts)
                stack.callback(self._recorder.close)
            self.close = stack.pop_all().close
        self.url = self._viewer and self._viewer.url
        self._previous: Header | None = None

    def offer(self, header: Header, raw: np.ndarray, clean: np.ndarray | None, age_s: float = 0.0) -> None:
        """Copy a frame for showing and recording. `clean` is None for one that live mode skipped."""
        if not (self._viewer or self._recorder):
            return
        previous, self._previous = self._previous or header, header
        gap = max(0, header.sequence - previous.sequence - 1) if header.stream == previous.stream else 0
        frame = {
            "header": header,
            "denoised": clean is not None,
            "offered_at": time.monotonic(),
            "age_s": age_s,
            "recorded_ns": time.time_ns(),
        }
        self._exchange()
        if self._recorder:
            self._recorder.offer(frame, raw, clean, gap)
        if self._viewer and clean is not None:
            self._viewer.link.lend(frame, raw, clean)

    def publish(self, counters: Message) -> None:
        """Call this several times a second, with frames or without."""
        self._exchange()
        if self._viewer and not self._viewer.link.outbox:
            self._viewer.link.send({"status": {"counters": counters, **self.report()}})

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

    def _exchange(self) -> None:
        # The page's orders pass through here, so that each falls between the right two frames.
        orders = self._viewer.link.receive() if self._viewer else []
        if self._recorder:
            self._recorder.exchange(orders)

    def __enter__(self) -> "Taps":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
