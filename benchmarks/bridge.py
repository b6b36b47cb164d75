"""What the bridge costs, with a pass-through model, beside a bare pyzmq echo: python -m benchmarks.bridge"""

import argparse
import multiprocessing
import statistics
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from time import perf_counter

import numpy as np
import onnx
import zmq

from benchmarks.servers import running, serving
from edge.timing import Timing, noise_frame, time_calls
from firmware_bridge import Client
from firmware_bridge.client.keys import make_keys
from firmware_bridge.client.tally import Tally
from firmware_bridge.console import frame_size
from firmware_bridge.frames import PROBE_FPS, PROBE_SHAPE
from firmware_bridge.wire import HEADER_BYTES

ROUNDS = 5


@contextmanager
def passthrough_model():
    text = '<ir_version: 9, opset_import: ["" : 20]> m (float[B,D,A] frames) => (float[B,D,A] clean)'
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "passthrough.onnx")
        onnx.save(onnx.parser.parse_model(text + "{ clean = Identity(frames) }"), path)
        yield path


def echo(ports, copy):
    socket = zmq.Context().socket(zmq.ROUTER)
    ports.put(socket.bind_to_random_port("tcp://127.0.0.1"))
    while True:
        socket.send_multipart(socket.recv_multipart(copy=copy), copy=copy)


@contextmanager
def bare_echo(copy):
    spawn = multiprocessing.get_context("spawn")
    ports = spawn.Queue()
    process = spawn.Process(target=echo, args=(ports, copy), daemon=True)
    process.start()
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.connect(f"tcp://127.0.0.1:{ports.get()}")
        yield lambda message: (socket.send(message, copy=copy), socket.recv(copy=copy))
    process.kill()


def round_trips(client, shape, seconds):
    print(
        "| Round trip, p50 in ms | Echo | Echo, zero-copy | Ours | Ours / faster echo |\n" + "|---" * 5 + "|"
    )
    with bare_echo(copy=True) as copying, bare_echo(copy=False) as zero_copy:
        for dtype, order in ("uint8", "C"), ("uint8", "F"), ("uint16", "C"), ("float32", "C"):
            frame = np.asarray(noise_frame(shape, dtype), order=order)
            message = bytes(HEADER_BYTES) + frame.tobytes()
            calls = (copying, message), (zero_copy, message), (client.denoise, frame)
            # In turns, so that a change in the machine's load falls on all three.
            rounds = [[p50_ms(*call, seconds / ROUNDS / 3) for call in calls] for _ in range(ROUNDS)]
            *echoes, ours = map(statistics.median, zip(*rounds, strict=True))
            name = "{}x{} {}".format(*shape, dtype) + ", depth fastest" * (order == "F")
            print(f"| {name} | {echoes[0]:.3f} | {echoes[1]:.3f} | {ours:.3f} | {ours / min(echoes):.2f} |")


def p50_ms(call, argument, seconds):
    return time_calls(lambda: call(argument), seconds).p50_ms


def stream(client, name, frames, **options):
    tally = Tally()
    for reply in client.stream(frames, **options):
        tally.add(reply)
    timing = Timing.of(tally.latencies_ms)
    counts = f"{tally.statuses.total()} | {tally.dropped + tally.lost} | {tally.fps:.0f}"
    print(f"| {name} | {counts} | {timing.p50_ms:.2f} | {timing.p99_ms:.2f} | {timing.max_ms:.2f} |")


@contextmanager
def served(model, *options, keys=None):
    with serving(model, *options) as server, Client(server.facts["address"], keys=keys) as client:
        yield client


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frame", type=frame_size, default=PROBE_SHAPE)
    parser.add_argument("--seconds", type=float, default=2, help="for each row")
    args = parser.parse_args()
    frame, live = noise_frame(args.frame), {"live": True, "fps": PROBE_FPS, "burst": 8}

    def frames(fps):
        return repeat(frame, round(fps * args.seconds))

    with passthrough_model() as model:
        start = perf_counter()
        with served(model) as client:
            client.denoise(frame)
            print(f"edge-run gave its first reply {perf_counter() - start:.2f} s after it was started.\n")
            round_trips(client, args.frame, args.seconds)
            print("\n| Stream, uint8 | Frames | Dropped | A second | p50 ms | p99 ms | Max ms |")
            print("|---" * 7 + "|")
            stream(client, "Lossless, flat out", frames(3000))
            stream(client, "Lossless at 1,000", frames(1000), fps=1000)
            stream(client, "Live at 333 in bursts of 8", frames(PROBE_FPS), **live)
            flooder = "probe-send", "simulator", "--lossless", "--loop"
            with running(*flooder, "--to", client.address, stderr=subprocess.PIPE) as flood:
                flood.stderr.read(1)  # its progress, once it sends
                stream(client, "The same, beside a client that floods", frames(PROBE_FPS), **live)
        make_keys(model.parent, ["probe"])
        with served(model, "--keys", model.parent / "server", keys=model.parent / "probe") as client:
            stream(client, "Lossless, flat out, with `--keys`", frames(1000))


if __name__ == "__main__":
    main()
