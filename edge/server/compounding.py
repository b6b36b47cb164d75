"""Which live frames may be compounded with one another."""

from collections.abc import Callable
from functools import partial

import numpy as np
from cachetools import LRUCache

from edge.denoiser import Denoiser, Live
from edge.server.backlog import LIVE, Waiting
from edge.server.gate import MAX_CLIENTS
from firmware_bridge.wire import Flag, Header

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

    def at_once(self, header: Header) -> int:
        return self._alone.at_once((header.depth, header.alines))

    def start(
        self, frame: Waiting, raw: np.ndarray, out: np.ndarray, subject: object, own_core: bool
    ) -> Callable[[], np.ndarray]:
        """Returns what gives the clean frame. `subject` changes whenever the patient may have."""
        live, volume = self._live_for(frame, raw), (subject, frame.header.volume, frame.header.pixel_um)
        return live.start(raw, out, volume) if own_core else partial(live, raw, out, volume)

    def _live_for(self, frame: Waiting, raw: np.ndarray) -> Live:
        header = frame.header
        if self._denoiser.compound == 1 or header.flags & TEST:  # an audit's frames are unrelated
            self._alone.forget()
            return self._alone
        stream = self._streams.get((frame.peer, header.stream))
        pixels = raw.size * (self._denoiser.compound - 1)
        if stream is None or stream.pixels != pixels:
            stream = self._streams[frame.peer, header.stream] = _Compounded(self._denoiser.live(), pixels)
        if header.flags & LIVE and frame.captured_ns - stream.captured_ns > PAUSE_NS:
            stream.live.forget()
        stream.captured_ns = frame.captured_ns
        return stream.live


def _share(stream: _Compounded) -> int:
    return min(max(stream.pixels, KEPT_PIXELS // MAX_CLIENTS), KEPT_PIXELS)
