"""The simulated probe of `edge-run --demo`: an ordinary client, over the real socket."""

from collections.abc import Callable, Iterator
from itertools import cycle
from statistics import mean
from threading import Event, Thread
from time import monotonic

import numpy as np

from edge.measures.metrics import psnr
from firmware_bridge.client import Client, Item, Place
from firmware_bridge.client.tally import Tally
from firmware_bridge.errors import UserError
from firmware_bridge.frames import PROBE_FPS, Shape, to_unit
from firmware_bridge.simulator.scan import SimulatedScan
from firmware_bridge.wire import Flag

# Of the engine's rate: the probe shares its processor, and so may a browser.
LOAD, LOAD_WHEN_VIEWED = 0.7, 0.45


class DemoProbe(Thread):
    def __init__(
        self,
        address: str,
        shape: Shape,
        frame_ms: float,
        viewed: bool,
        seconds: float | None,
        when_done: Callable[[], None],
    ) -> None:
        super().__init__(daemon=True)
        self.fps = min(PROBE_FPS, (LOAD_WHEN_VIEWED if viewed else LOAD) * 1000 / frame_ms)
        self.ending = Event()
        self._address = address
        self._seconds = seconds or float("inf")
        self._when_done = when_done
        self._shape = shape
        self._tally = Tally()
        self._clean: dict[int, np.ndarray] = {}
        self._error: Exception | None = None

    def run(self) -> None:
        try:
            self._scan = SimulatedScan(self._shape, repeats=1)
            frames = list(self._scan.inputs())
            flags = Flag.SIMULATED | Flag.PROFILED
            with Client(self._address, flags=flags, pixel_um=self._scan.info.pixel_um) as client:
                for reply in client.stream(self._sweep(frames), live=True, fps=self.fps):
                    self._tally.add(reply)
                    if reply.clean is not None:
                        self._clean[reply.header.position] = reply.clean
        except Exception as error:  # raised again in the main thread
            self._error = error
        finally:
            self._when_done()

    def report(self) -> str:
        if self._error:
            raise self._error
        if not self._clean:
            raise UserError("The demo ended before any frame came back. Give it longer.")
        truths = {position: self._scan.noise_free(position) for position in self._clean}
        before = mean(
            psnr(to_unit(self._scan.read(0, position)), truth) for position, truth in truths.items()
        )
        after = mean(psnr(to_unit(self._clean[position]), truth) for position, truth in truths.items())
        return (
            f"\nStreamed {self._tally}\n"
            f"PSNR against the simulator's noise-free truth, over {len(truths)} different frames: "
            f"{before:.2f} dB raw, {after:.2f} dB denoised, gain {after - before:+.2f} dB"
        )

    def _sweep(self, frames: list[np.ndarray]) -> Iterator[Item]:
        """To and fro, as a hand would."""
        end = monotonic() + self._seconds
        positions = [*range(len(frames)), *reversed(range(len(frames)))]
        for count, position in enumerate(cycle(positions)):
            yield frames[position], Place(count // len(frames), position)
            if self.ending.is_set() or monotonic() > end:
                return
