"""Frames that wait for the engine: how old each is, and which gives way."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import zmq
from cachetools import LRUCache

from firmware_bridge import wire
from firmware_bridge.wire import Flag, Header

KEPT_STREAMS = 256
DRIFT = 1000  # the two clocks may part by one part in this many; quartz does ten times better
PERIOD_FRAMES = 64  # a stream's period is the mean over about this many, so that bursts even out
LIVE = int(Flag.LIVE)


class Waiting(NamedTuple):
    peer: bytes
    header: Header
    message: zmq.Frame
    captured_ns: int  # on our clock: when it would have arrived at its stream's smallest delay
    missing: int  # frames before it in its stream that never came
    period_ns: int  # from one frame of its stream to the next, of late

    def is_stale(self, now_ns: int, work_ns: int) -> bool:
        """An engine that is faster than the probe makes up for a stall, so its frames may wait longer."""
        limit_ns = wire.STALL_NS if work_ns < self.period_ns else wire.STALE_NS
        return now_ns - self.captured_ns > limit_ns and bool(self.header.flags & LIVE)


@dataclass(slots=True)
class _Stream:
    last: Header
    captured_ns: int
    period_ns: int = 0
    steps: int = 0


class Streams:
    """Judges a frame's age against its stream's smallest delay, so the two clocks need not agree."""

    def __init__(self) -> None:
        self._streams: LRUCache[int, _Stream] = LRUCache(KEPT_STREAMS)

    def arrive(self, peer: bytes, header: Header, message: zmq.Frame, now_ns: int) -> Waiting:
        stream = self._streams.get(header.stream)
        if stream is None:
            self._streams[header.stream] = _Stream(header, now_ns)
            return Waiting(peer, header, message, now_ns, 0, 0)
        missing = max(0, header.sequence - stream.last.sequence - 1)
        step_ns = header.captured_ns - stream.last.captured_ns
        if header.captured_ns and step_ns >= 0:
            captured_ns = min(now_ns, stream.captured_ns + step_ns + step_ns // DRIFT)
        else:  # the sender has no clock, or has set it back
            captured_ns = now_ns
            step_ns = now_ns - stream.captured_ns
        stream.steps = min(stream.steps + 1, PERIOD_FRAMES)
        stream.period_ns += (min(step_ns, wire.STALL_NS) - stream.period_ns) // stream.steps
        stream.last = header
        stream.captured_ns = captured_ns
        return Waiting(peer, header, message, captured_ns, missing, stream.period_ns)


class Backlog:
    """One client's waiting frames, oldest first."""

    def __init__(self) -> None:
        self.frames: deque[Waiting] = deque()
        self._bytes = 0

    def add(self, frame: Waiting) -> None:
        self.frames.append(frame)
        self._bytes += len(frame.message) - wire.HEADER_BYTES

    def take(self) -> Waiting:
        frame = self.frames.popleft()
        self._bytes -= len(frame.message) - wire.HEADER_BYTES
        return frame

    def must_shed(self, now_ns: int, work_ns: int) -> bool:
        """Whether the oldest frame gives way, where a frame takes `work_ns`. The newest never does."""
        count = len(self.frames)
        return count > 1 and (
            count > wire.MAX_IN_FLIGHT
            or self._bytes > wire.MAX_PIXEL_BYTES
            or self.frames[0].is_stale(now_ns, work_ns)
        )
