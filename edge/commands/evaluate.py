"""edge-eval: accuracy against the ground truth."""

import argparse
import math
import re
from pathlib import Path

from edge.audit.gate import RULES
from edge.commands.options import add_engine_options, add_grain_option
from firmware_bridge.commands.options import add_profile_option, add_replace_option
from firmware_bridge.console import command, positive


def box(text: str) -> tuple[slice, slice]:
    sides = re.fullmatch(r"(\d+):(\d+),(\d+):(\d+)", text.replace(" ", ""))
    top, bottom, left, right = map(int, sides.groups()) if sides else (0, 0, 0, 0)
    if top >= bottom or left >= right:
        raise argparse.ArgumentTypeError(f"write depths, then A-lines, such as 120:150,200:260, not {text!r}")
    return slice(top, bottom), slice(left, right)


def limit(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="edge-eval",
        description="Audit engines against the average of repeated scans, or else of neighbouring frames. "
        "To audit a running server, give its address: --engine tcp://HOST:PORT.",
        epilog="Exits with 0 if every engine passes the gate, 1 if one fails or could not be measured, "
        "and 2 for bad input.",
    )
    parser.add_argument(
        "data", nargs="+", type=Path, metavar="DATA", help="scans, volumes, recordings or folders of them"
    )
    add_engine_options(parser, several=True)
    add_grain_option(parser)
    add_profile_option(parser)
    add_replace_option(parser)
    add = parser.add_argument
    add("--json", type=Path, metavar="FILE", help="write every figure")
    add("--html", type=Path, metavar="FILE", help="write the report, which opens with one printable sheet")
    add("--reference", metavar="MODEL", help="the .onnx model that a built engine or a server runs")
    add("--keys", type=Path, metavar="DIR", help="the probe-keys folder of a server that needs one")
    add(
        "--baseline",
        action="append",
        default=[],
        choices=("nlm", "wiener", "bm3d"),
        help="add a slow classical filter, scored on the sample; repeatable (bm3d: non-commercial extra)",
    )
    add(
        "--sample",
        type=positive(int),
        default=16,
        metavar="N",
        help="frames for the costly parts (default 16)",
    )
    for name in ("signal", "background"):
        text = f"a {name} region for CNR and ENL, such as 120:150,200:260; repeatable (default: automatic)"
        add(f"--{name}", type=box, action="append", default=[], metavar="BOX", help=text)
    gate = parser.add_argument_group(
        "gate", "Limits that each engine must beat, on subjects that it has not seen."
    )
    for option, rule in RULES.items():
        text = rule.meaning + ("" if rule.default is None else f" (default {rule.default})")
        gate.add_argument(option, dest=option, type=limit, metavar=rule.metavar, help=text)
    return parser.parse_args()


@command
def main() -> int:
    args = parse()
    from edge.audit.run import audit
    from edge.audit.terminal import summary
    from edge.measures.regions import Patches
    from firmware_bridge.profile import load_profile

    found = audit(
        args.data,
        args.engine or ["shipped"],
        profile=load_profile(args.profile),
        html=args.html,
        json=args.json,
        replace=args.replace,
        inputs=[args.profile],
        limits={option: value for option in RULES if (value := vars(args)[option]) is not None},
        runtime=args.runtime,
        grain=args.grain,
        reference=args.reference,
        keys=args.keys,
        patches=Patches(tuple(args.signal), tuple(args.background)),
        baselines=args.baseline,
        sample=args.sample,
    )
    print(summary(found))
    return 0 if found["passed"] else 1
