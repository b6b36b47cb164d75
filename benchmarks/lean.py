"""What a model gains and loses by leaning as the skin set's truth does: python -m benchmarks.lean OCT_DATA"""

import argparse
from pathlib import Path

import numpy as np

from edge import Denoiser
from edge.measures.metrics import psnr
from firmware_bridge.simulator import SimulatedSkin
from tests.pairs import frames_of

SKIN_ROWS, LOOKS = slice(480, 832), 6  # how the skin set was cut from its frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("public", metavar="OCT_DATA", type=Path)
    parser.add_argument("--engine")
    args = parser.parse_args()
    skin, phantom = (list(frames_of(args.public / name)) for name in ("skin/test", "repeats/phantom.h5"))
    simulated = [SimulatedSkin(seed=seed).scan().repeats for seed in range(4)]
    cases = {
        "skin/test": skin,
        "skin/test, mirrored": [(noisy[:, ::-1], truth[:, ::-1]) for noisy, truth in skin],
        "phantom, true repeats": [
            (noisy[SKIN_ROWS, first::LOOKS], truth[SKIN_ROWS, first::LOOKS])
            for noisy, truth in phantom
            for first in range(LOOKS)
        ],
        "simulated, six repeats": [(repeats[0], repeats.mean(0)) for repeats in simulated],
    }
    with Denoiser(args.engine) as denoise:
        for name, pairs in cases.items():
            print(f"{name}: {np.mean([psnr(denoise(noisy), truth) for noisy, truth in pairs]):.2f} dB")


if __name__ == "__main__":
    main()
