"""Start-up of every command, `Denoiser` from small inputs to large, and the training loader.

python -m benchmarks.breadth
"""

import resource
import subprocess
import tempfile
import time
from functools import partial
from importlib.metadata import distribution
from itertools import count, product, repeat
from pathlib import Path

import numpy as np

from edge import Denoiser
from edge.models import NAMED
from edge.timing import noise_frame, time_calls
from firmware_bridge.frames import PROBE_SHAPE
from firmware_bridge.readers.scans import create_scan
from firmware_bridge.simulator import SimulatedSkin
from firmware_bridge.source import ScanInfo

SHAPES = [(64, 64), (300, 600), (513, 1001), (1024, 4096)]
TYPES = ["uint8", "uint16", "float32", "float64"]


def commands() -> None:
    times = {}
    for entry in distribution("luswin-edge").entry_points.select(group="console_scripts"):
        call = partial(subprocess.run, [entry.name, "--help"], check=True, capture_output=True)
        times[entry.name] = time_calls(call, seconds=0).p50_ms
    slowest = max(times, key=times.get)
    print(
        f"--help of {len(times)} commands: {min(times.values()):.0f} to {times[slowest]:.0f} ms ({slowest})\n"
    )


def frames(engine: str) -> None:
    print(f"| {engine} | First call, ms | ms, over types and orders | ns a pixel | Stack, ms a frame |")
    print("|---|--:|--:|--:|--:|")
    for shape in SHAPES:
        with Denoiser(engine) as denoise:
            first_ms = once_ms(partial(denoise, noise_frame(shape)))
            kinds = (
                np.asarray(noise_frame(shape, kind), order=order) for kind, order in product(TYPES, "CF")
            )
            times = [time_calls(partial(denoise, frame), 0.15, at_least=1).p50_ms for frame in kinds]
            stack = np.stack([noise_frame(shape)] * max(2, min(200, 4_000_000 // np.prod(shape))))
            stack_ms = time_calls(partial(denoise, stack), 0, at_least=1).p50_ms / len(stack)
        spread, per_pixel = f"{min(times):.3g} to {max(times):.3g}", np.median(times) * 1e6 / np.prod(shape)
        print(f"| {shape[0]}x{shape[1]} | {first_ms:.0f} | {spread} | {per_pixel:.0f} | {stack_ms:.3g} |")
    print()


def long_stream() -> None:
    with Denoiser() as denoise:
        for length in (600, 6000):
            cleaned = denoise.stream(repeat(noise_frame(SHAPES[0]), length))
            ms = once_ms(partial(sum, (1 for _ in cleaned))) / length
            peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"A stream of {length} 64x64 frames: {ms:.2f} ms each, peak memory {peak_mb:.0f} MB")
    print()


def loader() -> None:
    from trainer.data.crops import Crops
    from trainer.data.pairs import Pairs
    from trainer.recipe import Recipe
    from trainer.run import Run

    with tempfile.TemporaryDirectory() as name:
        folder, skin = Path(name), SimulatedSkin()
        with create_scan(folder / "scan.h5", ScanInfo(), 1, 8, PROBE_SHAPE, "float32") as file:
            repeats = np.stack([skin.scan(position).repeats for position in range(8)], 1)
            file["repeats"][:], file["truth"] = repeats[:1], repeats.mean(0)
        store = Pairs(folder / "scan.h5", folder / "pairs", None)
        batches = map(Crops(store, store.all, Recipe()).__getitem__, count())
        batch_ms = time_calls(partial(next, batches)).p50_ms
        Run(folder / "scan.h5", folder / "run", Recipe(steps=60, reviews=1)).train()
        last = np.genfromtxt(folder / "run/history.csv", delimiter=",", names=True)[-1]
    print(f"Loading a batch takes {batch_ms:.1f} ms of a {last['seconds'] / last['step'] * 1000:.0f} ms step")


def once_ms(call) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1000


if __name__ == "__main__":
    commands()
    long_stream()
    for name in NAMED:
        frames(name)
    loader()
