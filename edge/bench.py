"""Latency and throughput: of engines in this process, or of a running server."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import repeat
from time import perf_counter
from typing import Any

import numpy as np

from edge.denoiser import Denoiser
from edge.timing import time_calls, time_denoiser
from firmware_bridge.client import Client
from firmware_bridge.client.tally import Tally, Timing
from firmware_bridge.wire import HEADER_BYTES, STALE_NS

Result = dict[str, Any]
BURST = 8  # acquisition cards hand frames over in bursts
STALE_MS = STALE_NS / 1e6


def bench_engine(denoiser: Denoiser, frame: np.ndarray, seconds: float, fps: float) -> Result:
    timing = time_denoiser(denoiser, frame, seconds * 2 / 3)
    start = perf_counter()
    count = sum(1 for _ in denoiser.stream(_for(seconds / 3, frame)))
    return {
        "file": str(denoiser.path),
        "model": denoiser.model.id,
        "engine": denoiser.engine_name,
        "device": denoiser.device,
        **asdict(timing),
        "offline_fps": count / (perf_counter() - start),
        "keeps_up": timing.p50_ms <= 1000 / fps,
    }


def bench_server(client: Client, frame: np.ndarray, seconds: float, fps: float) -> Result:
    """One frame at a time, then as many as will go, then live at the probe's rate."""
    alone = time_calls(lambda: client.denoise(frame), seconds / 5)
    flat_out, live = Tally(), Tally()
    for reply in client.stream(_for(seconds / 5, frame)):
        flat_out.add(reply)
    for reply in client.stream(repeat(frame, max(BURST, round(seconds * fps * 3 / 5))), True, fps, BURST):
        live.add(reply)
    engine_ms = max(flat_out.server_us, 1) / flat_out.clean / 1000
    timing = Timing.of(live.latencies_ms or [client.timeout_s * 1000])
    limit = find_limit(fps, engine_ms, flat_out.fps, timing.p99_ms, live.dropped + live.lost)
    megabits = (HEADER_BYTES + frame.nbytes) * 8 / 1e6
    return {
        "alone": asdict(alone),
        "live": asdict(timing),
        "sent": live.statuses.total(),
        "dropped": live.dropped,
        "lost": live.lost,
        "lossless_fps": flat_out.fps,
        "engine_ms": engine_ms,
        "carried_mbit_s": megabits * flat_out.fps,
        "needed_mbit_s": megabits * fps,
        "passed": limit is None,
        "limit": limit,
    }


def find_limit(fps: float, engine_ms: float, carried_fps: float, p99_ms: float, drops: int) -> str | None:
    """What keeps a server from serving `fps` frames a second, if anything does."""
    if carried_fps < fps:
        busy = carried_fps * engine_ms / 1000  # the share of the time in which the engine had work
        return "engine" if busy > (0.5 if engine_ms > 1000 / fps else 0.8) else "link"
    if drops and (BURST - 2) * engine_ms > STALE_MS:  # fast enough on average, but not for a burst
        return "engine"
    return "delay" if drops or p99_ms > STALE_MS + BURST * engine_ms else None


def _for(seconds: float, frame: np.ndarray) -> Iterator[np.ndarray]:
    end = perf_counter() + seconds
    yield frame
    while perf_counter() < end:
        yield frame
