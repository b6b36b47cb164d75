"""Trains every network for the same time on your data, and sets quality against latency.

Run the same command again to resume. Models and scores are kept; latency is measured anew each time.
"""

import argparse
import csv
import hashlib
import json
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from edge import Denoiser
from edge.audit.blurs import trials_of, tune_blur
from edge.audit.dataset import look_ahead, survey
from edge.audit.scoring import Truths
from edge.engines.cpu import processor_name
from edge.measures.metrics import psnr, ssim
from edge.measures.regions import Patches
from edge.timing import noise_frame, time_calls, time_denoiser
from firmware_bridge.console import command, import_extra, positive
from firmware_bridge.errors import UserError
from firmware_bridge.frames import PROBE_SHAPE
from firmware_bridge.output import NO_KIND, checked_output
from firmware_bridge.source import ScanInfo, content_hash
from trainer.recipe import PRESETS, Recipe

STUDENT = Recipe.model
TUNING_FRAMES, TEST_FRAMES = 16, 64
SIMULATED_FRAMES = {"train": 1000, "test": TEST_FRAMES}
COMMON = {
    "lesions": 0.0,
    "seams": 0.0,
    "slopes": 0.0,
    "cosine": True,
    "patience_epochs": None,
    "reviews": 2,
    "validation_crops": 16,
}
# Muon's step would take the widest networks longer than all the rest of theirs, so all get AdamW.
PLAIN = COMMON | {"optimizer": "adamw", "learning_rate": 2e-3}
HEAVY = PLAIN | {"crop": 48, "batch": 4}  # for hundreds of steps in a minute, rather than tens
RIVALS: dict[str, dict] = {
    "c32-fast": PLAIN,
    "tear": PRESETS["tear"] | COMMON,
    "tear-ungated": PRESETS["tear"] | COMMON,
    "dncnn": HEAVY,
    "unet": HEAVY,
    "swin-unet": HEAVY | {"crop": 64, "learning_rate": 5e-4},
}
PERCEPTUAL = Recipe(STUDENT, steps=200, crop=64, batch=4, **PLAIN)
# Liao et al., Photonics 10(4):468, 2023, on their own data: by size with L2 loss, and c64 by weight.
PAPER_SIZES_DB = {"c64": 26.77, "c48": 26.72, "c32": 26.61, "b3": 26.71}
PAPER_PERCEPTUAL_DB = {0: 26.77, 0.01: 26.92}


@dataclass
class Row:
    name: str
    psnr_db: float
    ssim: float
    latency_ms: float = math.nan
    millions: float = math.nan  # of parameters
    training: str = ""
    paper_db: float = math.nan


class Frames:
    """An even sample of a data set, read anew on each pass."""

    def __init__(self, data: Path, most: int) -> None:
        self._scans, self._most = survey([data], None, Patches()).usable, most
        self.path, self.hashes = data, set[str]()
        for scan in self._scans:
            with scan.open() as source:
                self.hashes.update(filter(None, map(content_hash, source.inputs())))

    def each(self, measure: Callable[[Truths], object]) -> list:
        found = [measure(truths) for _, truths in look_ahead(self._scans, self._most)]
        if not found:
            raise UserError(f"No frame in {self.path} has a truth. Check the scans with edge-truth.")
        return found

    def score(self, denoise: Callable[[np.ndarray], np.ndarray]) -> tuple[float, float]:
        def figures(truths: Truths) -> tuple[float, float]:
            clean = denoise(truths.frame.repeats[0])[truths.region]
            return psnr(clean, truths.full), ssim(clean, truths.full)

        return tuple(np.mean(self.each(figures), axis=0).tolist())


def simulate(out: Path) -> tuple[Path, Path]:
    """Many scanners, with exact targets. No shipped model has seen these seeds."""
    from quantize.shipped.data import SIMULATED_SHAPE, simulated_pair, write_pairs

    for seed, (part, count) in enumerate(SIMULATED_FRAMES.items(), start=100):
        write_pairs(
            out / part, ScanInfo(part, simulated=True), (count, *SIMULATED_SHAPE), simulated_pair, seed
        )
    return out / "train", out / "test"


def prepare(name: str, recipe: Recipe, train: Frames, test: Frames, out: Path) -> Row:
    """Trains, quantizes and scores one network, as far as that has not been done."""
    from quantize.run import quantize
    from trainer.checkpoint import load_checkpoint
    from trainer.run import Run

    print(f"== {name}", flush=True)
    folder = out / name
    best, model = Run(train.path, folder, recipe).train(devices=1), folder / "model.onnx"
    scores = folder / f"scores-{hashlib.sha256(repr(sorted(test.hashes)).encode()).hexdigest()[:8]}.json"
    if not (scores.exists() and model.exists()):
        checkpoint = load_checkpoint(best)
        if not model.exists():
            quantize(checkpoint, train.path, model, None, math.inf, 0)  # tuning would be extra training
        millions = sum(weight.numel() for weight in checkpoint.network.parameters()) / 1e6
        with Denoiser(model) as denoiser, checked_output(scores, NO_KIND, replace=True) as draft:
            draft.write_text(json.dumps([*test.score(denoiser), millions]))
    psnr_db, similarity, millions = json.loads(scores.read_text())
    history = list(csv.DictReader((folder / "history.csv").read_text().splitlines()))
    training = f"{history[-1]['step']} of {recipe.batch} x {recipe.crop}²"
    if min(history, key=lambda review: float(review["validation_loss"])) is history[0]:
        training += ", no gain"
    return Row(name, psnr_db, similarity, millions=millions, training=training)


def latency_ms(model: Path, frame: np.ndarray, seconds: float) -> float:
    """The faster form counts, since not every layer has a quick integer kernel."""
    times = []
    for float_reference in (False, True):
        with Denoiser(model, float_reference=float_reference) as denoiser:
            times.append(time_denoiser(denoiser, frame, seconds / 2).p50_ms)
    return min(times)


def table(rows: Sequence[Row]) -> str:
    """Columns with nothing in them are left out."""

    def numbers(field: str, digits: int) -> list[str]:
        values = [getattr(row, field) for row in rows]
        return ["" if math.isnan(value) else f"{value:.{digits}f}" for value in values]

    columns = {
        "Method": [row.name for row in rows],
        "Million parameters": numbers("millions", 3),
        "Steps, of crops": [row.training for row in rows],
        "PSNR, dB": numbers("psnr_db", 2),
        "SSIM": numbers("ssim", 3),
        "Latency, ms": numbers("latency_ms", 1),
        "Paper's PSNR, on its data": numbers("paper_db", 2),
    }
    lines = zip(*([title, "---", *cells] for title, cells in columns.items() if any(cells)), strict=True)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def plot(rows: Sequence[Row], title: str, path: Path) -> None:
    figure = Figure((7, 4.5), layout="constrained")
    axes = figure.subplots()
    for row, marker in zip(rows, "xo^vsDP*<>hp", strict=False):
        axes.plot(row.latency_ms, row.psnr_db, marker, label=row.name)
    axes.set(xscale="log", xlabel="median latency, ms", ylabel="PSNR, dB")
    axes.grid(alpha=0.3)
    figure.suptitle(textwrap.fill(title, 90), fontsize=9)
    figure.legend(loc="outside right center", frameon=False)
    with checked_output(path, NO_KIND, replace=True, private=False) as draft:
        figure.savefig(draft)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("train", metavar="TRAIN", type=Path, nargs="?", help="scan files to learn from (default: simulated)")
    add("test", metavar="TEST", type=Path, nargs="?", help="other subjects' scan files, to score on")
    add("-o", "--out", metavar="DIR", type=Path, required=True, help="gets the runs and networks.{md,png}")
    add("--minutes", metavar="N", type=positive(float), default=1.0, help="for each network (%(default)s)")
    add("--rivals", metavar="NAME", nargs="*", choices=RIVALS, default=[*RIVALS], help="of %(choices)s")
    add("--sizes", action="store_true", help=f"add {', '.join(PAPER_SIZES_DB)}")
    add(
        "--perceptual",
        metavar="WEIGHT",
        nargs="+",
        type=positive(float),
        default=[],
        help=f"add {STUDENT} with these weights and with none, all for the same steps",
    )
    add("--perceptual-steps", metavar="N", type=positive(int), default=PERCEPTUAL.steps, help="(%(default)s)")
    add("--vgg", metavar="NAME", default=Recipe.vgg, help="a hub name or a folder (%(default)s)")
    add("--seconds", metavar="N", type=positive(float), default=1.0, help="of timing each (%(default)s)")
    add("--no-timing", action="store_true", help="stop before timing, to do that on a quiet machine")
    return parser.parse_args()


@command
def main() -> None:
    args = parse()
    import_extra("lightning", "train")
    if not args.train:
        args.train, args.test = simulate(args.out)
    elif not args.test:
        raise UserError("Give TEST too: other subjects' scans, to score on.")
    train, test = Frames(args.train, TUNING_FRAMES), Frames(args.test, TEST_FRAMES)
    if train.hashes & test.hashes:
        raise UserError(f"{args.test} shares frames with {args.train}. Score on other subjects' scans.")
    untouched = Row("input", *test.score(lambda frame: frame))
    blur = tune_blur(train.each(lambda truths: trials_of(truths)[1]))
    blurred = Row(f"blur {blur.depth_px:g} x {blur.sideways_px:g}", *test.score(blur))

    networks, weighted = [], []
    for name in dict.fromkeys([STUDENT, *args.rivals, *(PAPER_SIZES_DB if args.sizes else ())]):
        recipe = Recipe(name, minutes=args.minutes, **RIVALS.get(name, PLAIN))
        row = prepare(name, recipe, train, test, args.out)
        networks.append(replace(row, paper_db=PAPER_SIZES_DB.get(name, math.nan)))
    # The feature loss slows each step severalfold, so equal time would measure only that.
    for weight in sorted({0, *args.perceptual}) if args.perceptual else ():
        recipe = replace(PERCEPTUAL, steps=args.perceptual_steps, perceptual=weight, vgg=args.vgg)
        row = prepare(f"perceptual-{weight:g}", recipe, train, test, args.out)
        weighted.append(replace(row, paper_db=PAPER_PERCEPTUAL_DB.get(weight, math.nan)))

    if args.no_timing:
        parts = [table([untouched, blurred, *networks]), "Run again without --no-timing for latency."]
    else:
        frame = noise_frame(PROBE_SHAPE)
        blurred.latency_ms = time_calls(partial(blur, frame), args.seconds).p50_ms
        for row in networks:
            row.latency_ms = latency_ms(args.out / row.name / "model.onnx", frame, args.seconds)
        title = (
            f"Minutes of training for each network: {args.minutes:g}. Latency: the median for a "
            f"{frame.shape[0]} x {frame.shape[1]} frame, INT8 or float, whichever is faster, "
            f"on the {processor_name()}. Cores used: {cv2.getNumberOfCPUs()}."
        )
        plot([blurred, *networks], title, args.out / "networks.png")
        parts = [title, table([untouched, blurred, *networks])]
    if weighted:
        parts += [f"{STUDENT} by the weight of the {args.vgg} feature loss:", table(weighted)]
    report = "\n\n".join(parts) + "\n"
    with checked_output(args.out / "networks.md", NO_KIND, replace=True, private=False) as draft:
        draft.write_text(report, "utf-8")
    print(f"\n{report}")


if __name__ == "__main__":
    raise SystemExit(main())
