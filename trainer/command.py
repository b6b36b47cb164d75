"""luswin-train"""

import argparse
import time
from dataclasses import fields
from pathlib import Path

from firmware_bridge.commands.options import add_profile_option
from firmware_bridge.console import command, import_extra, positive
from firmware_bridge.errors import UserError
from trainer.recipe import PRESETS, Recipe

FINE_TUNING_RATE = 1e-3


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Train a denoiser on scan files. Run the same command again to resume it."
    )
    add = parser.add_argument
    add("data", metavar="DATA", type=Path, help="a folder of scan files, with truth or two repeats or more")
    add("-o", "--out", metavar="DIR", type=Path, required=True, help="gets best.ckpt, curves and samples")
    add(
        "--model",
        metavar="NAME",
        help="c32b3 (default), c32, b3, c48, c64, tear, dncnn, unet, swin-unet, ...",
    )
    add("--teacher", metavar="CKPT", help="distil from this checkpoint")
    add("--init", metavar="MODEL", help="fine-tune this checkpoint or .onnx model, or 'shipped'")
    add("--preset", choices=PRESETS, help="fast (default), or the LUSwin or TEAR paper's recipe")
    length = parser.add_mutually_exclusive_group().add_argument
    length("--minutes", metavar="N", type=positive(float), help="end on time, with the schedule complete")
    length("--steps", metavar="N", type=positive(int), help=f"default {Recipe.steps}; repeatable exactly")
    add("--validation", metavar="SUBJECT", nargs="+", default=[], help="choose the split yourself")
    add("--test", metavar="SUBJECT", nargs="+", default=[], help="likewise; these are never trained on")
    add("--label", default="", help="names the data in the model ID; default: the number of subjects")
    add_profile_option(parser)
    add = parser.add_argument_group("changes to the preset").add_argument
    add("--loss", help="mse, mae, bce or tear")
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


@command
def main() -> None:
    started = time.monotonic()
    args = _parse()
    import_extra("lightning", "train")
    from trainer.checkpoint import load_checkpoint
    from trainer.run import Run

    settings = dict(PRESETS[args.preset or ("tear" if str(args.model).startswith("tear") else "fast")])
    if args.init:
        settings = {
            "model": load_checkpoint(args.init).info.variant,
            "learning_rate": FINE_TUNING_RATE,
            **settings,
        }
    given = {field.name: getattr(args, field.name, None) for field in fields(Recipe)}
    recipe = Recipe(**settings | {name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
    if min(recipe.perceptual, recipe.lesions, recipe.seams, recipe.seed) < 0 or not 32 <= recipe.crop <= 1024:
        raise UserError("Weights and --seed cannot be negative, and --crop takes 32 to 1024 pixels.")
    held_out = dict.fromkeys(args.validation, "validation") | dict.fromkeys(args.test, "test")
    run = Run(args.data, args.out, recipe, args.teacher, args.init, args.profile, held_out, args.label)
    run.train(started, args.devices or "auto")
