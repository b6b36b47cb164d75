"""The last seconds of frames and the volume being swept, each in bounded memory."""

from collections import deque

from edge.viewer.shot import Shot

LOOP_BYTES = 344 << 20  # three seconds of the probe
LOOP_MS = 10_000
MOST_FRAMES = 4096
SWEEP_BYTES = 208 << 20  # 600 of its frames
MOST_ROWS = 1024


class Sweep:
    """A frame for each position. The last sweep's stand until this one passes them."""

    def __init__(self) -> None:
        self._shots: dict[int, Shot] = {}  # by position over step
        self._step = 1  # doubles when they no longer fit
        self._number = -1

    @property
    def shots(self) -> list[Shot]:
        return list(self._shots.values())

    def add(self, shot: Shot) -> None:
        number = shot.facts["sweep"]
        if number != self._number:
            self._shots = {key: old for key, old in self._shots.items() if old.facts["sweep"] == number - 1}
            self._step = self._step if self._shots else 1
            self._number = number
        key = shot.facts["position"] // self._step
        self._shots.pop(key, None)
        self._shots[key] = shot
        while len(self._shots) > min(MOST_ROWS, max(1, SWEEP_BYTES // shot.pair.nbytes)):
            self._step *= 2
            self._shots = {key // 2: old for key, old in self._shots.items()}


class History:
    def __init__(self) -> None:
        self.loop: deque[Shot] = deque()
        self.sweep = Sweep()
        self._bytes = 0

    def add(self, shot: Shot) -> None:
        self.sweep.add(shot)
        self.loop.append(shot)
        self._bytes += shot.pair.nbytes
        oldest_ms = shot.facts["time_ms"] - LOOP_MS
        while len(self.loop) > 1 and (
            self._bytes > LOOP_BYTES
            or len(self.loop) > MOST_FRAMES
            or self.loop[0].facts["time_ms"] < oldest_ms
        ):
            self._bytes -= self.loop.popleft().pair.nbytes
