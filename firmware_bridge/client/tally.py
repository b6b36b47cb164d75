"""Latency percentiles, and the account of a stream from the sender's side."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from time import perf_counter

from firmware_bridge.client.connection import Reply
from firmware_bridge.wire import Status

KEPT_TIMES = 100_000  # five minutes of the probe, so that an endless stream takes no more memory


@dataclass(frozen=True)
class Timing:
    count: int
    p50_ms: float
    p99_ms: float
    max_ms: float

    @classmethod
    def of(cls, times_ms: Iterable[float]) -> "Timing":
        times = sorted(times_ms)
        return cls(len(times), *(times[ceil(share * len(times)) - 1] for share in (0.5, 0.99, 1)))

    def __str__(self) -> str:
        return f"p50 {self.p50_ms:.2f} ms, p99 {self.p99_ms:.2f} ms, max {self.max_ms:.2f} ms"


class Tally:
    def __init__(self) -> None:
        self.statuses: Counter[int] = Counter()
        self.latencies_ms: deque[float] = deque(maxlen=KEPT_TIMES)
        self.server_us = 0
        self._start = self._end = 0.0

    def add(self, reply: Reply) -> None:
        self.statuses[reply.header.status] += 1
        if reply.clean is not None:
            self._end = perf_counter()
            self._start = self._start or self._end - reply.latency_ms / 1000
            self.latencies_ms.append(reply.latency_ms)
            self.server_us += reply.header.server_us

    @property
    def clean(self) -> int:
        return self.statuses[Status.OK]

    @property
    def dropped(self) -> int:
        return self.statuses[Status.DROPPED]

    @property
    def lost(self) -> int:
        return self.statuses[Status.LOST]

    @property
    def fps(self) -> float:
        return self.clean / (self._end - self._start) if self.clean else 0.0

    def __str__(self) -> str:
        counts = (
            f"{self.statuses.total()} frames: {self.clean} denoised, {self.dropped} dropped, {self.lost} lost"
        )
        return (
            f"{counts}; {self.fps:.0f} a second; round trip {Timing.of(self.latencies_ms)}"
            if self.clean
            else counts
        )
