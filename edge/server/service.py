"""A server's life: start-up, serving, and a clean end."""

import gc
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Timer
from typing import Any

import cv2

from edge.denoiser import Denoiser
from edge.server import systemd
from edge.server.gate import Gate
from edge.server.loop import FrameLoop
from edge.server.status import StatusLine
from edge.server.warming import WarmEngine
from edge.taps import Taps
from edge.taps.lent import ServerFacts
from firmware_bridge.console import end_on_signal
from firmware_bridge.frames import PROBE_FPS
from firmware_bridge.profile import Profile
from firmware_bridge.scale import check_window, suggesting_window

FAST_VARIANT = "c32-fast"


@dataclass(frozen=True)
class Duties:
    """What a server does beside answering frames."""

    view: int | None = None
    record: Path | None = None
    subject: str = ""
    site: str = ""
    counters_file: Path | None = None
    demo: bool = False
    seconds: float | None = None


def serve(gate: Gate, denoiser: Denoiser, profile: Profile | None, duties: Duties) -> None:
    """Serves until Ctrl-C, SIGTERM or the end of its `seconds`."""
    cv2.setNumThreads(0)  # its workers spin for a millisecond after each call, on the engine's cores
    window_db = profile.window_db if profile else None
    check_window(window_db, denoiser.model.window_db)
    engine = WarmEngine(denoiser)
    shape, frame_ms = engine.shape, engine.frame_ms
    keeps_up = frame_ms <= 1000 / PROBE_FPS
    facts = ServerFacts(
        denoiser.model.id,
        f"{denoiser.engine_name} on {denoiser.device}",
        denoiser.grain,
        denoiser.compound,
        denoiser.model.signal_range,
        window_db,
        _faster_engine(denoiser),
    )
    stop = Event()
    probe = None
    with ExitStack() as stack:
        stack.enter_context(suggesting_window(denoiser.model.window_db))
        taps = stack.enter_context(Taps(facts, duties.view, duties.record, duties.subject, duties.site))
        loop = FrameLoop(gate, engine, taps, profile)
        status = StatusLine(loop.counters(), duties.counters_file, facts.advice)
        stack.callback(lambda: status.close(loop.counters()))
        if duties.demo:
            from edge.server.demo import DemoProbe

            probe = DemoProbe(
                gate.address, shape, frame_ms, bool(taps.url), duties.seconds, when_done=stop.set
            )
        end_on_signal(probe.ending if probe else stop)
        verdict = "keeps up" if keeps_up else "does NOT keep up"
        size = "{}x{}".format(*shape)
        compounding = f", {denoiser.compound} frames compounded" if denoiser.compound > 1 else ""
        lines = {
            "model": denoiser.model.id,
            "engine": denoiser.engine_name,
            "device": denoiser.device,
            "speed": f"{frame_ms:.2f} ms a {size} frame: {verdict} with {PROBE_FPS} frames a second",
            "advice": not keeps_up and facts.advice,
            "picture": f"grain {denoiser.grain:.2f}{compounding}",
            "viewer": taps.url,
            "record": duties.record
            and f"{duties.record}{', once started in the viewer' if taps.url else ''}",
            "demo": probe and f"a simulated probe at {probe.fps:.0f} frames a second",
            "address": gate.address,
        }
        gc.freeze()  # or each full collection would walk all that the libraries imported, for tens of ms
        print("\n".join(f"{name:8}{line}" for name, line in lines.items() if line), flush=True)
        systemd.notify("READY=1")
        if probe:
            probe.start()
        elif duties.seconds:
            timer = Timer(duties.seconds, stop.set)
            timer.start()
            stack.callback(timer.cancel)

        def tick(counters: dict[str, Any]) -> None:
            status.counters = counters
            status.tail = taps.status()
            systemd.notify("WATCHDOG=1")

        loop.run(stop, tick)
        systemd.notify("STOPPING=1")
    if probe:
        print(probe.report())


def _faster_engine(denoiser: Denoiser) -> str:
    if denoiser.model.variant == FAST_VARIANT:
        return ""
    if denoiser.path.suffix.lower() == ".onnx":
        return "For the probe's full rate, start edge-run with --engine shipped-fast, a lighter model."
    return "For the probe's full rate, build an engine from shipped-fast, a lighter model."
