"""How often pages may ask for a frame. Drawing takes processor time, so they slow down before frames drop."""

from edge.taps.lent import Lent
from firmware_bridge import wire
from firmware_bridge.wire import Flag

FULL_PACE_MS, SLOW_PACE_MS, SLOWEST_PACE_MS = 33, 125, 250  # a page takes a picture of 400 ms for stale
HOLD_S = 1.0


class Pace:
    def __init__(self) -> None:
        self._late_at = 0.0
        self._very_late_at = 0.0

    def note(self, frame: Lent) -> None:
        if frame.header.flags & Flag.LIVE and frame.waited_ns > wire.STALE_NS:
            self._late_at = frame.offered_at
            if frame.waited_ns > wire.STALL_NS / 2:
                self._very_late_at = frame.offered_at

    def pause_ms(self, now: float, dropping: bool) -> int:
        if now - self._very_late_at < HOLD_S:
            return SLOWEST_PACE_MS
        return SLOW_PACE_MS if dropping or now - self._late_at < HOLD_S else FULL_PACE_MS
