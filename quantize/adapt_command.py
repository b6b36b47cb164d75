"""luswin-adapt"""

import argparse
from pathlib import Path

from firmware_bridge.commands.options import add_profile_option, add_replace_option, with_wildcards_expanded
from firmware_bridge.console import command, import_extra, positive

MINUTES = 5.0


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="luswin-adapt",
        description="Fine-tune a model on your scans, quantize it to INT8, and audit it on scans that were "
        "kept aside. One repeat is enough.",
        epilog="Exits with 1 if the model fails its audit, and 2 for bad input.",
    )
    add = parser.add_argument
    add("data", metavar="FILES", type=Path, nargs="+", help="volumes, scans, recordings or folders of them")
    add("-o", "--out", metavar="FILE", type=Path, required=True, help="the .onnx model; its audit is .html")
    add("--init", metavar="MODEL", default="shipped", help="or shipped-fast, one of our .onnx, or a .ckpt")
    length = parser.add_mutually_exclusive_group().add_argument
    length("--minutes", metavar="N", type=positive(float), default=MINUTES, help="of training (%(default)g)")
    length("--steps", metavar="N", type=positive(int), help="in place of --minutes; repeatable exactly")
    add_profile_option(parser)
    add_replace_option(parser)
    return parser.parse_args()


@command
def main() -> int:
    args = _parse()
    import_extra("lightning", "train")
    import_extra("onnxscript", "train")
    from edge.audit.gate import FAILED
    from quantize.adapt import adapt

    length = {"steps": args.steps} if args.steps else {"minutes": args.minutes}
    verdict = adapt(
        with_wildcards_expanded(args.data), args.out, args.init, length, args.profile, args.replace
    )
    return 1 if verdict == FAILED else 0
