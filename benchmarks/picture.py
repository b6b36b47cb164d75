"""The model card's figures, on real frames whose truth shares no speckle with the input.

python -m benchmarks.picture $OCT_DATA [--engine FILE]...
"""

import argparse
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from edge import Denoiser
from edge.grain import mix_grain
from edge.measures.metrics import grid_ratios, psnr
from edge.measures.planting import Feature, contrast_kept, find_spots
from edge.measures.regions import tissue_mask
from edge.models import NAMED
from firmware_bridge.frames import to_unit
from firmware_bridge.readers import open_source

Denoise = Callable[[np.ndarray], np.ndarray]
SIGMAS_PX = (1, 1.5, 2, 3, 4)
PHANTOM_ROWS, EVEN_ROWS, EVEN_ALINES = slice(480, 864), slice(180, 310), (450, 2100)  # plain silicone
SPOT_LEVEL, AREA_PX = 7 / 255, 300 * 600
LESION_SIZES_PX = (2, 4, 6, 8, 12, 16)


class Case(NamedTuple):
    frame: np.ndarray
    truth: np.ndarray
    tissue: np.ndarray


def stored_cases(folder: Path) -> list[Case]:
    cases = []
    for path in sorted(folder.glob("*.h5")):
        with open_source(path) as scan:
            for index in range(scan.frame_count):
                truth = scan.read_truth(index)
                cases.append(Case(to_unit(scan.read(0, index)), truth, tissue_mask(truth)))
    return cases


def stack_cases(path: Path) -> list[Case]:
    """The other frames of the stack are each one's truth."""
    with open_source(path) as source:
        frames = np.stack([to_unit(frame) for frame in source.inputs()])
    others = (frames.sum(0) - frames) / (len(frames) - 1)
    return [
        Case(frame, truth, tissue_mask(frames.mean(0))) for frame, truth in zip(frames, others, strict=True)
    ]


def blurred(picture: np.ndarray, down: float, across: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), across, sigmaY=down)


def gain_over_blur(denoise: Denoise, cases: Sequence[Case]) -> float:
    """In tissue, against the Gaussian that does best on these very frames."""
    ours = np.mean([psnr(denoise(frame), truth, tissue) for frame, truth, tissue in cases])
    blurs = (
        np.mean([psnr(blurred(frame, *sigmas), truth, tissue) for frame, truth, tissue in cases])
        for sigmas in product(SIGMAS_PX, repeat=2)
    )
    return float(ours - max(blurs))


def kept(denoise: Denoise, cases: Sequence[Case], size_px: int, grey_levels: int) -> float:
    lesion, rng = Feature("lesion", size_px, grey_levels), np.random.default_rng(0)
    places = [find_spots(lesion, case.tissue, rng) for case in cases]
    shares = [
        contrast_kept(denoise, case.frame, lesion, spots) for case, spots in zip(cases, places, strict=True)
    ]
    return float(np.average(shares, weights=list(map(len, places))))


class Picture:
    def __init__(self, data: Path) -> None:
        self._stacks = [stack_cases(path) for path in sorted(data.glob("clinical/*.tif"))]
        self._sparse = stored_cases(data / "sparse")
        self._retina = stored_cases(data / "duke/test")
        self._skin = [stack[1] for stack in self._stacks] + self._sparse[::3]
        with open_source(data / "repeats/phantom.h5") as scan:
            self._phantom = to_unit(scan.read(0, 0))[PHANTOM_ROWS]

    def figures(self, denoise: Denoise) -> dict[str, float]:
        def grainless(frame: np.ndarray) -> np.ndarray:
            return mix_grain(frame, denoise(frame), 0)

        # Each frame of a stack is cut at another depth, or a layer might lie on a line of the grid.
        cuts = [case.frame[3 * n :][:288] for stack in self._stacks for n, case in enumerate(stack)]
        grids = [list(grid_ratios(grainless(cut)).values()) for cut in cuts]
        return {
            "clinical": float(np.mean([gain_over_blur(denoise, stack) for stack in self._stacks])),
            "sparse": gain_over_blur(grainless, self._sparse),
            "retina": float(np.mean([psnr(grainless(frame), truth) for frame, truth, _ in self._retina])),
            "speckle left": self._speckle_left(denoise, 6),
            "speckle left, oversampled": self._speckle_left(denoise, 2),
            "false spots": self._false_spots(grainless),
            "dark lesion": kept(denoise, self._skin, 12, -20),
            "bright lesion": kept(denoise, self._skin, 12, 20),
            "small lesion": kept(denoise, self._skin, 6, -40),
            "lean": self._lean(denoise),
            "grid": float(np.mean(grids, 0).max()),
        }

    def by_size(self, denoise: Denoise, grey_levels: int) -> list[float]:
        return [kept(denoise, self._skin, size, grey_levels) for size in LESION_SIZES_PX]

    def _silicone(self, denoise: Denoise, stride: int) -> tuple[list[np.ndarray], tuple[slice, slice]]:
        """Results for each way to take every `stride`th A-line, and where in them the silicone is even."""
        results = [denoise(self._phantom[:, first::stride].copy()) for first in range(stride)]
        return results, (EVEN_ROWS, slice(*(aline // stride for aline in EVEN_ALINES)))

    def _speckle_left(self, denoise: Denoise, stride: int) -> float:
        def roughness(method: Denoise) -> float:
            pictures, even = self._silicone(method, stride)
            return float(np.mean([(picture - blurred(picture, 9, 30))[even].std() for picture in pictures]))

        return roughness(denoise) / roughness(lambda frame: frame)

    def _false_spots(self, denoise: Denoise) -> float:
        pictures, even = self._silicone(denoise, 6)
        masks = [np.abs(blurred(x, 2, 2) - blurred(x, 9, 9))[even] > SPOT_LEVEL for x in pictures]
        spots = sum(cv2.connectedComponents(mask.view(np.uint8))[0] - 1 for mask in masks)
        return spots * AREA_PX / sum(mask.size for mask in masks)

    def _lean(self, denoise: Denoise) -> float:
        """Half the sideways shift that best explains how a mirrored frame's result differs."""
        frames = [case.frame for case in self._sparse]
        differences = np.hstack([denoise(frame[:, ::-1])[:, ::-1] - denoise(frame) for frame in frames])
        slopes = np.hstack([np.gradient(frame, axis=1) for frame in frames])
        return abs(float(np.vdot(differences, slopes) / np.vdot(slopes, slopes))) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="OCT_DATA", type=Path)
    parser.add_argument("--engine", metavar="FILE", action="append", help="default: both shipped models")
    args = parser.parse_args()
    picture = Picture(args.data)
    for name in args.engine or NAMED:
        with Denoiser(name) as denoise:
            print(f"{name}, {denoise.model.id}")
            for label, value in picture.figures(denoise).items():
                print(f"{value:8.2f}  {label}")
            for grey_levels in (-20, 20):
                shares = ", ".join(f"{share:.0%}" for share in picture.by_size(denoise, grey_levels))
                print(f"Lesions of {grey_levels:+} grey levels and {LESION_SIZES_PX} pixels keep {shares}")


if __name__ == "__main__":
    main()
