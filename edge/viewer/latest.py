"""The newest frame and counters, in the form that pages get them."""

import json
import secrets
import time

import numpy as np

from edge.measures.signal import signal_levels
from edge.taps.channel import Borrower, Message
from edge.taps.lent import Lent
from firmware_bridge.frames import from_unit, to_unit
from firmware_bridge.wire import Flag

STATUS_LIFE_S = 3.0  # a frame loop that hangs must not seem to be counting and recording still


class Latest:
    """A frame is made into pictures only if a page asks for it, and once however many do."""

    def __init__(self, link: Borrower) -> None:
        self._link = link
        self._status: Message = {}
        self._status_at = 0.0
        self._frame: Message | None = None
        self._picture: tuple[Message, bytes] | None = None

    def update(self) -> None:
        frames = []
        for message in self._link.receive():
            if "frame" in message:
                frames.append(Lent.from_json(message["frame"]))
            elif "stream" in message:
                recorder = message["recorder"] and {
                    **message["recorder"],
                    "label": message["recorder"]["exam"],
                }
                self._status = {"counters": message["stream"], "recorder": recorder}
                self._status_at = time.monotonic()
        if frames:
            self._frame, self._picture = (
                {**frames[-1]._asdict(), "pair": frames[-1].pixels(self._link.memory).copy("K")},
                None,
            )
            self._link.give_back(frames)

    def news(self, shown: str) -> bytes:
        """A line of JSON; then, unless the page has them, the raw and denoised pictures as grey bytes."""
        settings = vars(self._link.server)
        news = {key: settings[key] for key in ("model_id", "engine")}
        news["has_range"] = bool(settings["signal_range"])
        if time.monotonic() - self._status_at < STATUS_LIFE_S:
            news |= self._status
        pixels = b""
        if self._frame:
            facts, pixels = self._picture = self._picture or self._render(self._frame)
            news["frame"] = {**facts, "waited_s": time.monotonic() - self._frame["offered_at"]}
            if shown == facts["id"]:
                pixels = b""
        return json.dumps(news).encode() + b"\n" + pixels

    def _render(self, frame: Message) -> tuple[Message, bytes]:
        header = frame["header"]
        pair = frame["pair"]
        facts = {
            "id": secrets.token_hex(8),
            "sequence": str(header.sequence),  # JavaScript's numbers hold only 53 bits
            "shape": frame["shape"],
            "pixel_um": header.pixel_um,
            "simulated": bool(header.flags & Flag.SIMULATED),
            "replayed": bool(header.flags & Flag.REPLAYED),
            "time_ms": frame["recorded_ns"] // 1_000_000,
            "age_s": frame["age_ns"] / 1e9,
            "out_of_range": out_of_range(pair[0], self._link.server.signal_range),
        }
        return facts, (pair if pair.dtype == np.uint8 else from_unit(to_unit(pair), np.uint8)).tobytes()


def out_of_range(raw: np.ndarray, trained: dict[str, list[float]]) -> dict[str, str]:
    """The signal levels that are "low" or "high" for the model."""
    levels = signal_levels(raw) if trained else {}
    return {
        name: "low" if levels[name] < low else "high"
        for name, (low, high) in trained.items()
        if not low <= levels[name] <= high
    }
