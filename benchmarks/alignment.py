"""How far stored truths lie from their inputs, and what that costs: python -m benchmarks.alignment DATA"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from edge import Denoiser
from edge.audit.baselines import Blur, Trial, tune_blur
from edge.measures.metrics import psnr
from edge.truth.pyramid import pyramid
from edge.truth.track import track
from edge.truth.warps import field_of, resample
from tests.pairs import frames_of

ANATOMY = Blur(8, 8)


def realigned(noisy: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, float]:
    """The truth moved onto its input, and the RMS of that move in depth."""
    field = field_of(track({0: pyramid(noisy)}, {0: pyramid(truth)}, noisy.shape)[0].weights, noisy.shape)
    # Whole pixels: interpolating would smooth the truth's own noise, and so raise every score.
    return resample(truth, field, cv2.INTER_NEAREST)[0], float(np.sqrt(np.mean(field[0] ** 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("--engine")
    args = parser.parse_args()
    inputs, stored = zip(*frames_of(args.data), strict=True)
    moved, offsets = zip(*map(realigned, inputs, stored), strict=True)
    print(f"Offset in depth: {np.mean(offsets):.2f} px RMS on average, at most {max(offsets):.2f}")
    with Denoiser(args.engine) as denoise:
        results = [denoise(noisy) for noisy in inputs]
    for name, truths in (("As stored", stored), ("Realigned", moved)):
        pairs = zip(inputs, truths, strict=True)
        blur = tune_blur([Trial(noisy, truth, np.ones(truth.shape, bool)) for noisy, truth in pairs])
        scores = {
            "anatomy agrees to": map(psnr, map(ANATOMY, inputs), map(ANATOMY, truths)),
            f"blur {blur.depth_px:g} x {blur.sideways_px:g}": map(psnr, map(blur, inputs), truths),
            "engine": map(psnr, results, truths),
        }
        print(f"{name}: " + ", ".join(f"{label} {np.mean([*each]):.2f} dB" for label, each in scores.items()))


if __name__ == "__main__":
    main()
