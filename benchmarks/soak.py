"""A million frames through one edge-run, to show flat memory and latency: python -m benchmarks.soak"""

import argparse
import sys
from itertools import cycle, islice
from statistics import median
from time import perf_counter

import numpy as np
import psutil

from benchmarks.bridge import passthrough_model
from benchmarks.servers import serving
from edge.timing import Timing, noise_frame
from firmware_bridge import Client
from firmware_bridge.console import frame_size

PARTS = 10
GROWTH_LIMIT_MB, SLOWING_LIMIT = 5, 1.5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--frame", type=frame_size, default=(64, 64))
    args = parser.parse_args()
    frames, part = [noise_frame(args.frame) + np.uint8(step) for step in range(7)], args.frames // PARTS
    rows, wrong = [], 0
    with passthrough_model() as model, serving(model) as server, Client(server.facts["address"]) as client:
        replies = zip(client.stream(islice(cycle(frames), part * PARTS)), cycle(frames))
        processes = psutil.Process(server.pid), psutil.Process()
        print("| Frames | A second | p50 ms | p99 ms | Server MB | Client MB |\n" + "|---" * 6 + "|")
        for number in range(1, PARTS + 1):
            start, times_ms = perf_counter(), []
            for reply, frame in islice(replies, part):
                times_ms.append(reply.latency_ms)
                wrong += reply.clean.tobytes() != frame.tobytes()
            fps, timing = part / (perf_counter() - start), Timing.of(times_ms)
            server_mb, client_mb = (process.memory_info().rss / 1e6 for process in processes)
            rows.append((timing.p50_ms, server_mb, client_mb))
            speed = f"{fps:.0f} | {timing.p50_ms:.2f} | {timing.p99_ms:.2f}"
            print(f"| {number * part:,} | {speed} | {server_mb:.1f} | {client_mb:.1f} |", flush=True)
        denoised = client.describe()["counters"]["denoised"]
    p50_ms, *memories = zip(*rows, strict=True)
    growth_mb, slowing = max(mb[-1] - mb[1] for mb in memories), median(p50_ms[-3:]) / median(p50_ms[:3])
    passed = (
        not wrong and denoised == part * PARTS and growth_mb < GROWTH_LIMIT_MB and slowing < SLOWING_LIMIT
    )
    print(f"\n{denoised:,} denoised, {wrong} wrong; memory {growth_mb:+.1f} MB; latency x{slowing:.2f}")
    print("PASS" if passed else "FAIL")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
