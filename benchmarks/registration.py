"""The built-in registration against Elastix, on simulated motion and on real repeats.

python benchmarks/registration.py simulated [--elastix]
python benchmarks/registration.py real [--elastix]      # needs OCT_DATA
python benchmarks/registration.py volume SCAN.h5        # writes a volume to time edge-truth on
"""

import argparse
import os
from pathlib import Path

import numpy as np

from edge.measures.metrics import psnr
from edge.measures.regions import tissue_mask
from edge.truth import with_truth
from edge.truth.elastix import elastix_field
from edge.truth.pyramid import blur
from edge.truth.register import PART_FRAMES, FindField, register
from firmware_bridge.console import progress
from firmware_bridge.readers.scans import Scan, create_scan
from firmware_bridge.simulator.motion import STILL, UNSTEADY, Hand, MovingScan

Methods = dict[str, FindField | None]
CASES = {  # frames in the scan, and the hand
    "Volume, still": (600, STILL),
    "Volume, all motion": (600, UNSTEADY),
    "Lone frame, shift and tilt": (1, Hand(drift_planes=0, bend_px=0)),
    "Lone frame, also non-rigid": (1, Hand(drift_planes=0)),
}
FIRST_SEED = 1000  # none that the registration was tuned on


def unmoved(fixed: np.ndarray, _: np.ndarray) -> np.ndarray:
    return np.zeros((2, *fixed.shape), np.float32)


def simulated(methods: Methods, skins: int) -> None:
    print("| Simulated | Method | Error, px RMS | Worst skin | Planes right | Worst plane | Left out |")
    print("|---" * 7 + "|")
    for case, (frames, hand) in CASES.items():
        for method, find_field in methods.items():
            squares, misses, left_out = [], [], 0
            for seed in range(FIRST_SEED, FIRST_SEED + skins):
                scan = MovingScan(frames, 2, hand=hand, seed=seed)
                indices = range(4 * PART_FRAMES, 5 * PART_FRAMES, 12) if frames > 1 else [0]
                errors = []
                for frame in register(scan, indices, find_field):
                    left_out += not frame.partners
                    for partner in frame.partners:
                        plane = frame.index + int(frame.motions[0].drift_planes)
                        tissue = tissue_mask(scan.looks(0, frame.index).clean) & partner.seen.mask()
                        errors.append(
                            np.sum((partner.field - scan.field(1, plane)) ** 2, axis=0)[tissue].mean()
                        )
                        misses.append(abs(plane - scan.drift(1, plane) - frame.index))
                squares += [np.mean(errors)] if errors else []
            print(
                f"| {case} | {method} | {np.mean(squares) ** 0.5:.2f} | {max(squares) ** 0.5:.2f} "
                f"| {misses.count(0)} of {len(misses)} | {max(misses)} | {left_out} |",
                flush=True,
            )


def real(methods: Methods, folder: Path) -> None:
    """There is no known answer, so this scores the others' mean against repeat 0, over its tissue."""
    print("| Real | Method | Repeats kept | Agreement, dB | Of anatomy, dB |")
    print("|---" * 5 + "|")
    for path in sorted(folder.glob("*.h5")):
        for method, find_field in {"None": unmoved, **methods}.items():
            with Scan(path) as scan:
                (frame,) = with_truth(scan, find_field=find_field)
            fixed, others, tissue = (
                frame.repeats[0],
                frame.repeats[1:].mean(axis=0),
                tissue_mask(frame.repeats[0]),
            )
            print(
                f"| {path.stem} | {method} | {len(frame.kept)} of {scan.repeat_count} "
                f"| {psnr(others, fixed, tissue):.2f} "
                f"| {psnr(blur(others, 2), blur(fixed, 2), tissue):.2f} |",
                flush=True,
            )


def write_volume(path: Path, frames: int) -> None:
    scan = MovingScan(frames, seed=FIRST_SEED)
    with create_scan(path, scan.info, scan.repeat_count, frames, scan.frame_shape, scan.dtype) as file:
        for place in progress(np.ndindex(scan.repeat_count, frames), scan.repeat_count * frames, path.name):
            file["repeats"][place] = scan.read(*place)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=("simulated", "real", "volume"))
    parser.add_argument("scan", nargs="?", type=Path, default=Path("volume.h5"))
    parser.add_argument("--elastix", action="store_true", help="compare with it; needs the elastix extra")
    parser.add_argument("--skins", type=int, default=4)
    parser.add_argument("--frames", type=int, default=400)
    args = parser.parse_args()
    methods: Methods = {"Built-in": None}
    if args.elastix:
        methods["Elastix"] = elastix_field
    if args.part == "simulated":
        simulated(methods, args.skins)
    elif args.part == "volume":
        write_volume(args.scan, args.frames)
    elif "OCT_DATA" in os.environ:
        real(methods, Path(os.environ["OCT_DATA"]) / "repeats")
    else:
        parser.error("set OCT_DATA to the folder of public OCT data")


if __name__ == "__main__":
    main()
