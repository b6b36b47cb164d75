"""luswin-train"""

import argparse
import time
from dataclasses import asdict, fields
from pathlib import Path

from firmware_bridge.commands.options import add_profile_option, add_replace_option, with_wildcards_expanded
from firmware_bridge.console import command, import_extra, positive
from trainer.recipe import CHOICES, FINE_TUNING, PRESETS, Recipe


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Train a denoiser on scans. Run the same command again to resume it."
    )
    add = parser.add_argument
    add("data", metavar="DATA", type=Path, nargs="+", help="scans, volumes, recordings or folders of them")
    add("-o", "--out", metavar="DIR", type=Path, required=True, help="gets best.ckpt, curves and samples")
    add(
        "--model",
        metavar="NAME",
        help="c32b3 (default), c32-fast, c32, b3, c48, c64, tear, dncnn, unet, swin-unet, ...",
    )
    add("--teacher", metavar="CKPT", help="distil from this checkpoint")
    add(
        "--init",
        metavar="MODEL",
        help="fine-tune this checkpoint or .onnx model, 'shipped' or 'shipped-fast'",
    )
    add("--preset", choices=PRESETS, help="fast (default), or the LUSwin or TEAR paper's recipe")
    length = parser.add_mutually_exclusive_group().add_argument
    length("--minutes", metavar="N", type=positive(float), help="end on time, with the schedule complete")
    length("--steps", metavar="N", type=positive(int), help=f"default {Recipe.steps}; repeatable exactly")
    add("--validation", metavar="SUBJECT", nargs="+", default=[], help="choose the split yourself")
    add("--test", metavar="SUBJECT", nargs="+", default=[], help="likewise; these are never trained on")
    add("--label", default="", help="names the data in the model ID; default: the number of subjects")
    add_profile_option(parser)
    add_replace_option(parser)
    add = parser.add_argument_group("changes to the preset").add_argument
    add("--optimizer", choices=CHOICES["optimizer"])
    add("--loss", choices=CHOICES["loss"])
    add("--slopes", metavar="WEIGHT", type=float, help="of the error in the steps between pixels")
    add("--perceptual", metavar="WEIGHT", type=float, help="of the VGG feature loss")
    add("--vgg", metavar="NAME", help=f"a hub name or a folder; default {Recipe.vgg}")
    add("--lesions", metavar="WEIGHT", type=float, help="of keeping planted lesions; 0 plants none")
    add("--seams", metavar="WEIGHT", type=float, help="of hiding the network's grid; 0 ignores it")
    add("--no-flips", dest="flips", action="store_false", default=None, help="never mirror crops sideways")
    add("--learning-rate", metavar="RATE", type=positive(float))
    add("--crop", metavar="PIXELS", type=positive(int))
    add("--batch", metavar="CROPS", type=positive(int))
    add("--seed", type=int)
    add = parser.add_argument_group("hardware").add_argument
    add(
        "--devices",
        metavar="N",
        type=positive(int),
        default=None,
        help="GPUs or CPU processes; default: all GPUs",
    )
    return parser.parse_args()


def _recipe(args: argparse.Namespace) -> Recipe:
    """Options change the preset, which changes the defaults."""
    from trainer.checkpoint import load_checkpoint
    from trainer.folder import RunFolder

    settings = {}
    if args.init:
        settings = {"model": load_checkpoint(args.init).info.variant, **FINE_TUNING}
    if not args.replace and (begun_with := RunFolder(args.out).first_release_recipe()):
        settings = asdict(begun_with)
    settings |= PRESETS[args.preset or ("tear" if str(args.model).startswith("tear") else "fast")]
    for field in fields(Recipe):
        if (given := vars(args).get(field.name)) is not None:
            settings[field.name] = given
    return Recipe(**settings)


@command
def main() -> None:
    started = time.monotonic()
    args = _parse()
    import_extra("lightning", "train")
    from trainer.run import Run

    run = Run(
        with_wildcards_expanded(args.data),
        args.out,
        _recipe(args),
        teacher=args.teacher,
        init=args.init,
        profile=args.profile,
        held_out=dict.fromkeys(args.validation, "validation") | dict.fromkeys(args.test, "test"),
        label=args.label,
        replace=args.replace,
    )
    run.train(started, args.devices or "auto")
