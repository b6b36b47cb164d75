"""What compounding and merging gain and cost, on simulated hand-held scans whose clean picture is known.

Every figure is for results with no grain. No setting was chosen on these seeds.
"""

import argparse
import itertools
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from edge import Denoiser
from edge.compounding.windows import Past, centred_windows
from edge.grain import MODEL_GRAIN, mix_grain
from edge.measures.planting import Feature, find_spots, plant
from edge.merging import merged_frames
from firmware_bridge.frames import PROBE_SHAPE, to_unit
from firmware_bridge.simulator import DEFAULT_OPTICS, SimulatedSkin, image
from firmware_bridge.simulator.motion import Hand, MovingScan
from firmware_bridge.simulator.sweep import handheld_sweep

Denoise = Callable[[np.ndarray], np.ndarray]
Volume = tuple[np.ndarray, np.ndarray]  # frames, and their speckle-free pictures
SEEDS = range(5)
FRAMES, MIDDLE = 9, 4
FEATURES = [Feature("lesion", *kind) for kind in ((6, -40), (12, -20), (12, -40), (12, 40), (24, -20))]


def psnr(picture: np.ndarray, clean: np.ndarray) -> float:
    return float(-10 * np.log10(np.mean((picture - clean) ** 2)))


def centred(frames: np.ndarray, count: int, index: int = MIDDLE) -> np.ndarray:
    return list(centred_windows(frames, count))[index].compounded()


def live(frames: np.ndarray, count: int, index: int = MIDDLE) -> np.ndarray:
    past = Past(count)
    return [past.window(frame, None) for frame in frames[: index + 1]][-1].compounded()


def best_gaussian(volumes: list[Volume]) -> float:
    """Its three widths are chosen on the very frames that it is scored on."""
    scores: dict[tuple[float, ...], float] = defaultdict(float)
    for (frames, clean), through in itertools.product(volumes, (0.1, 0.4, 0.6, 0.8, 1, 1.5, 2)):
        plane = np.tensordot(cv2.getGaussianKernel(FRAMES, through, cv2.CV_32F)[:, 0], to_unit(frames), 1)
        for down, across in itertools.product((0.7, 1, 1.5, 2, 2.5), (1, 1.5, 2, 3, 4)):
            blurred = cv2.GaussianBlur(plane, (0, 0), sigmaX=across, sigmaY=down)
            scores[through, down, across] += psnr(blurred, clean[MIDDLE]) / len(volumes)
    return max(scores.values())


def gains(denoise: Denoise, name: str, volumes: list[Volume]) -> None:
    def scores(compound: Callable[[np.ndarray, int], np.ndarray], count: int) -> np.ndarray:
        return np.array([psnr(denoise(compound(frames, count)), clean[MIDDLE]) for frames, clean in volumes])

    one = scores(centred, 1)
    print(f"{name}: one frame {one.mean():.2f} dB, best 3-D Gaussian {best_gaussian(volumes):.2f} dB")
    for compound, count in itertools.product((centred, live), (3, 5)):
        gain = scores(compound, count) - one
        print(
            f"  {count} frames, {compound.__name__}: {gain.mean():+.2f} dB (worst volume {gain.min():+.2f})"
        )


def fading(denoise: Denoise, volumes: list[Volume]) -> None:
    print("Contrast kept of a feature in one frame: alone; 5 centred, its echo; 3 live, the 3 frames after")
    views = [(centred, 1, 0), (centred, 5, 0), (centred, 5, 1), *((live, 3, later) for later in range(4))]
    plain = [
        [denoise(how(frames, count, MIDDLE + later)) for how, count, later in views] for frames, _ in volumes
    ]
    for feature in FEATURES:
        kept = []
        for (frames, clean), results in zip(volumes, plain, strict=True):
            spots = find_spots(feature, clean[MIDDLE] > 0.35, np.random.default_rng(0))[:6]
            planted = to_unit(frames)
            planted[MIDDLE] = plant(planted[MIDDLE], feature, spots)
            planted = np.rint(planted * 255).astype(np.uint8)
            changes = (
                denoise(how(planted, count, MIDDLE + later)) - result
                for (how, count, later), result in zip(views, results, strict=True)
            )
            kept.append([feature.core_means(change, spots).mean() for change in changes])
        shares = np.mean(kept, axis=0) * 255 / feature.grey_levels
        print(
            f"  {feature.size_px:2} px, {feature.grey_levels:+} grey levels:", *map("{:5.0%}".format, shares)
        )


def merging(denoise: Denoise) -> None:
    scores: dict[int, list[float]] = {1: [], 2: [], 4: []}
    for seed, count in itertools.product(SEEDS, scores):
        scan = MovingScan(1, count, hand=Hand(drift_planes=0), seed=seed)
        frame = next(merged_frames(scan)) if count > 1 else scan.read(0, 0)
        scores[count].append(psnr(denoise(frame), scan.looks(0, 0).clean))
    for count in (2, 4):
        print(f"{count} moving repeats merged: {np.mean(scores[count]) - np.mean(scores[1]):+.2f} dB")


def angiography(denoise: Denoise) -> None:
    """Four still repeats share their speckle, but for vessels, in which it is fresh each time."""
    vessel = Feature("lesion", 8, 255)
    found: dict[str, list[tuple[float, float]]] = {"raw": [], "default grain": [], "no grain": []}
    for seed in SEEDS[:3]:
        rng = np.random.default_rng(seed)
        scene = SimulatedSkin(seed=seed).reflectivity(0)
        tissue = cv2.GaussianBlur(scene, (0, 0), 4) > 0.3
        flow = plant(np.zeros(PROBE_SHAPE, np.float32), vessel, find_spots(vessel, tissue, rng)[:20]) > 0.5
        still = image(scene, replace(DEFAULT_OPTICS, repeat_correlation=1), 4, rng).repeats
        flowing = image(scene, replace(DEFAULT_OPTICS, repeat_correlation=0), 4, rng).repeats
        raw = np.where(flow, flowing, still)
        free = np.array([denoise(repeat) for repeat in raw])
        default = np.array([mix_grain(*pair, MODEL_GRAIN, own=0) for pair in zip(raw, free, strict=True)])
        for name, repeats in zip(found, (raw, default, free), strict=True):
            variance = repeats.var(axis=0)
            found[name].append(
                (variance[flow].mean(), variance[flow].mean() / variance[tissue & ~flow].mean())
            )
    for name, figures in found.items():
        signal, contrast = np.mean(figures, axis=0)
        share = signal / np.mean(found["raw"], axis=0)[0]
        print(f"Speckle variance in vessels, {name}: {share:.1%} of raw, {contrast:.1f}x still tissue's")


def timing(frames: np.ndarray, denoiser: Denoiser) -> None:
    """Between runs of the network, which leave the caches cold."""
    past = Past(3)
    seconds = []
    for frame in [*frames, *frames[::-1]] * 6:
        started = time.perf_counter()
        compounded = past.window(frame, None).compounded()
        seconds.append(time.perf_counter() - started)
        denoiser(compounded)
    print(f"3 frames, live: {1e3 * np.median(seconds):.2f} ms a 300x600 frame on {denoiser.device}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", nargs="?", type=Path)
    with Denoiser(parser.parse_args().engine, grain=0) as denoiser:

        def denoise(frame: np.ndarray) -> np.ndarray:
            return denoiser(to_unit(frame))

        near = [handheld_sweep(FRAMES, 1, seed=seed) for seed in SEEDS]
        gains(denoise, "Planes 1 pixel apart", near)
        steady = [handheld_sweep(FRAMES, 1, seed=seed, tremor=0) for seed in SEEDS]
        gains(denoise, "The same, with a steady hand", steady)
        gains(denoise, "Planes 5 pixels apart", [handheld_sweep(FRAMES, 5, seed=seed) for seed in SEEDS])
        frames, clean = (np.array(part)[:, MIDDLE] for part in zip(*near, strict=True))
        orders = [(np.arange(FRAMES) + first) % len(SEEDS) for first in range(len(SEEDS))]
        gains(denoise, "Unrelated frames", [(frames[order], clean[order]) for order in orders])
        fading(denoise, steady[:3])
        merging(denoise)
        angiography(denoise)
        timing(near[0][0], denoiser)


if __name__ == "__main__":
    main()
