"""A frame's time in single calls and in stacks, and what `Denoiser` adds to the bare engine."""

import argparse
import time
from collections.abc import Callable

import cv2
import numpy as np

from edge import Denoiser
from edge.engines.opening import open_engine
from firmware_bridge.frames import PROBE_SHAPE, Shape

STACKS = [((64, 64), 2000), (PROBE_SHAPE, 4), (PROBE_SHAPE, 60), (PROBE_SHAPE, 1000), ((1024, 1024), 20)]


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def noise(shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).integers(60, 160, shape, np.uint8)


def overheads(engine: str) -> None:
    """They take turns, so that all meet the same machine."""
    frames = noise((300, *PROBE_SHAPE))
    out = np.empty_like(frames[0])
    with Denoiser(engine) as plain, Denoiser(engine, grain=0) as no_grain:
        bare = open_engine(plain.path, None, cv2.getNumberOfCPUs(), False)
        bare.prepare(PROBE_SHAPE, out.dtype)
        ways = {"bare engine": bare.run, "Denoiser": plain, "with grain=0": no_grain}
        times = np.median([[seconds(way, frame, out) for way in ways.values()] for frame in frames], axis=0)
    print(", ".join(f"{name} {1e3 * took:.2f} ms" for name, took in zip(ways, times, strict=True)))


def stack_against_calls(engine: str, shape: Shape, count: int) -> None:
    """The first stack of a Denoiser that has seen one frame, so any further compiling is counted."""
    frames = noise((count, *shape))
    with Denoiser(engine) as denoise:
        denoise(frames[0])
        calls = seconds(lambda: [denoise(frame) for frame in frames]) / count
        stack = seconds(denoise, frames) / count
    print(f"{count} of {shape[0]}x{shape[1]}: {1e3 * calls:.2f} ms in calls, {1e3 * stack:.2f} ms in a stack")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", nargs="?", default="shipped-fast")
    engine = parser.parse_args().engine
    overheads(engine)
    for shape, count in STACKS:
        stack_against_calls(engine, shape, count)


if __name__ == "__main__":
    main()
