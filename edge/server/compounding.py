"""Which live frames may be compounded with one another."""

import numpy as np
from cachetools import LRUCache

from edge.denoiser import Denoiser, Live
from edge.server.backlog import LIVE, Waiting
from edge.server.gate import MAX_CLIENTS
from firmware_bridge.wire import Flag

TEST = int(Flag.TEST)
PAUSE_NS = 500_000_000  # after which a live probe may be anywhere
KEPT_PIXELS = 1 << 23  # in the past frames of all streams, but for a single larger frame's


class _Compounded:
    def __init__(self, live: Live, pixels: int) -> None:
        self.live = live
        self.pixels = pixels
        self.captured_ns = 0


class StreamDenoiser:
    """Denoises the frames of many streams, each of which has a past of its own."""

    def __init__(self, denoiser: Denoiser) -> None:
        self._denoiser = denoiser
        self._alone = denoiser.live()
        self._streams: LRUCache[tuple[bytes, int], _Compounded] = LRUCache(KEPT_PIXELS, _share)

    def __call__(self, frame: Waiting, raw: np.ndarray, out: np.ndarray, subject: object) -> np.ndarray:
        """`subject` is anything that changes when the patient may have."""
        header = frame.header
        if self._denoiser.compound == 1:
            return self._alone(raw, out)
        if header.flags & TEST:  # an audit's frames are unrelated to one another
            self._alone.forget()
            return self._alone(raw, out)
        stream = self._streams.get((frame.peer, header.stream))
        pixels = raw.size * (self._denoiser.compound - 1)
        if stream is None or stream.pixels != pixels:
            stream = self._streams[frame.peer, header.stream] = _Compounded(self._denoiser.live(), pixels)
        if header.flags & LIVE and frame.captured_ns - stream.captured_ns > PAUSE_NS:
            stream.live.forget()
        stream.captured_ns = frame.captured_ns
        return stream.live(raw, out, (subject, header.volume, header.pixel_um))


def _share(stream: _Compounded) -> int:
    return min(max(stream.pixels, KEPT_PIXELS // MAX_CLIENTS), KEPT_PIXELS)
