"""luswin-quantize"""

import argparse
from pathlib import Path

from firmware_bridge.commands.options import add_profile_option, add_replace_option
from firmware_bridge.console import command, import_extra, positive
from quantize.defaults import TOLERANCE_DB, TUNING_STEPS
from quantize.output import check_model_output


@command
def main() -> None:
    parser = argparse.ArgumentParser(description="Calibrate a checkpoint to INT8 and export it as ONNX.")
    add = parser.add_argument
    add("checkpoint", metavar="CKPT", help="a best.ckpt from luswin-train, one of our models, or 'shipped'")
    add("--calibrate", metavar="DATA", type=Path, required=True, help="the scans that it was trained on")
    add("-o", "--out", metavar="FILE", type=Path, required=True, help="the .onnx model to write")
    add(
        "--tolerance",
        metavar="DB",
        type=float,
        default=TOLERANCE_DB,
        help="tune above this cost (%(default)s)",
    )
    add("--steps", metavar="N", type=positive(int), default=TUNING_STEPS, help="of tuning (%(default)s)")
    add_profile_option(parser)
    add_replace_option(parser)
    args = parser.parse_args()
    import_extra("onnxscript", "train")
    from edge.models import locate
    from firmware_bridge.profile import load_profile
    from quantize.run import quantize
    from trainer.checkpoint import load_checkpoint

    check_model_output(args.out, [locate(args.checkpoint), args.calibrate, args.profile], args.replace)
    profile = load_profile(args.profile)
    checkpoint = load_checkpoint(args.checkpoint)
    quantize(checkpoint, args.calibrate, args.out, profile, args.tolerance, args.steps, args.replace)
