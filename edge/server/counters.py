"""What became of every message, and the rate and latency of late."""

from collections import deque
from typing import Any

from firmware_bridge.client.tally import Timing

WINDOW_NS = 2_000_000_000
FATES = ("denoised", "dropped", "refused", "busy")  # each received frame meets one


class Counters:
    def __init__(self) -> None:
        self.counts = dict.fromkeys((*FATES, "missing"), 0)
        self._recent: deque[tuple[int, float]] = deque(maxlen=2048)  # when, and latency in ms
        self._last_ns: int | None = None

    def add(self, fate: str, now_ns: int, age_ns: int = 0, missing: int = 0) -> None:
        self.counts[fate] += 1
        self.counts["missing"] += missing
        self._last_ns = now_ns
        if fate == "denoised":
            self._recent.append((now_ns, age_ns / 1e6))

    def snapshot(self, now_ns: int) -> dict[str, Any]:
        recent = self._recent
        while recent and now_ns - recent[0][0] > WINDOW_NS:
            recent.popleft()
        timing = Timing.of([latency_ms for _, latency_ms in recent]) if recent else None
        return {
            **self.counts,
            "fps": round((len(recent) - 1) * 1e9 / (now_ns - recent[0][0]), 1) if len(recent) > 1 else 0.0,
            "p50_ms": timing and round(timing.p50_ms, 3),
            "p99_ms": timing and round(timing.p99_ms, 3),
            "silent_s": self._last_ns and round((now_ns - self._last_ns) / 1e9, 1),
        }
