"""A server's life: start-up, serving, and a clean end."""

from contextlib import ExitStack
from pathlib import Path
from threading import Event, Timer
from typing import Any

from edge.denoiser import Denoiser
from edge.server import systemd
from edge.server.gate import Gate
from edge.server.loop import FrameLoop
from edge.server.status import StatusLine
from edge.taps import Taps
from edge.timing import noise_frame, time_denoiser, usual_shape
from firmware_bridge.console import end_on_signal
from firmware_bridge.frames import PROBE_FPS
from firmware_bridge.profile import Profile, check_window
from firmware_bridge.source import ScanInfo

TIMING_S = 0.15


def serve(
    gate: Gate,
    denoiser: Denoiser,
    profile: Profile | None = None,
    view: int | None = None,
    record: Path | None = None,
    counters_file: Path | None = None,
    demo: bool = False,
    seconds: float | None = None,
) -> None:
    """Serves until Ctrl-C, SIGTERM or the end of `seconds`."""
    info = ScanInfo(window_db=profile.window_db, pixel_um=profile.pixel_um) if profile else ScanInfo()
    check_window(info.window_db, denoiser.model.window_db)
    engine = f"{denoiser.engine_name} on {denoiser.device}"
    shape, stop, probe = usual_shape(denoiser.frame_shapes), Event(), None
    frame_ms = time_denoiser(denoiser, noise_frame(shape), TIMING_S).p50_ms
    with ExitStack() as stack:
        taps = stack.enter_context(Taps(view, record, denoiser.model, engine, info))
        loop = FrameLoop(gate, denoiser, taps, profile)
        status = StatusLine(loop.counters(), counters_file)
        stack.callback(lambda: status.close(loop.counters()))
        if demo:
            from edge.server.demo import DemoProbe

            probe = DemoProbe(gate.address, shape, frame_ms, seconds, when_done=stop.set)
        ending = probe.ending if probe else stop  # the probe goes first, so that its last frames are answered
        end_on_signal(ending)
        size = "{}x{}".format(*shape)
        verdict = "keeps up" if frame_ms <= 1000 / PROBE_FPS else "does NOT keep up"
        facts = {
            "model": denoiser.model.id,
            "engine": denoiser.engine_name,
            "device": denoiser.device,
            "speed": f"{frame_ms:.2f} ms a {size} frame: {verdict} with {PROBE_FPS} frames a second",
            "viewer": taps.url,
            "record": record,
            "demo": probe and f"a simulated probe at {probe.fps:.0f} frames a second",
            "address": gate.address,
        }
        print("\n".join(f"{name:8}{fact}" for name, fact in facts.items() if fact), flush=True)
        systemd.notify("READY=1")
        if probe:
            probe.start()
        elif seconds:
            timer = Timer(seconds, stop.set)
            timer.start()
            stack.callback(timer.cancel)

        def tick(counters: dict[str, Any]) -> None:
            status.counters, status.tail = counters, taps.status()
            systemd.notify("WATCHDOG=1")

        loop.run(stop, tick)
        systemd.notify("STOPPING=1")
    if probe:
        print(probe.report())
