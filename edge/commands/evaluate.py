"""edge-eval: accuracy against the ground truth."""

import argparse
import json
import math
import re
from contextlib import ExitStack
from pathlib import Path

from edge.audit.gate import RULES
from edge.commands.options import add_engine_options
from firmware_bridge.commands.options import add_profile_option
from firmware_bridge.console import command, positive
from firmware_bridge.errors import UserError
from firmware_bridge.output import atomic_output, refuse_to_replace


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
        description="Audit engines against the average of repeated scans. "
        "To audit a running server, give its address: --engine tcp://HOST:PORT.",
        epilog="Exits with 0 if every engine passes the gate, 1 if one fails or nothing could be measured, "
        "and 2 for bad input.",
    )
    parser.add_argument("data", type=Path, metavar="DATA", help="a scan file, or a folder of them")
    add_engine_options(parser, several=True)
    add_profile_option(parser)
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
        gate.add_argument(
            option, dest=option, type=limit, default=rule.default, metavar=rule.metavar, help=text
        )
    return parser.parse_args()


@command
def main() -> int:
    args = parse()
    from edge.audit.contenders import open_contenders
    from edge.audit.dataset import survey
    from edge.audit.measure import Measurements
    from edge.audit.results import results
    from edge.audit.terminal import summary
    from edge.measures.regions import Patches
    from edge.models import SHIPPED
    from firmware_bridge.profile import load_profile
    from firmware_bridge.readers.scans import find_scans

    engines, paths = args.engine or ["shipped"], find_scans(args.data)
    patches = Patches(tuple(args.signal), tuple(args.background))
    limits = {option: vars(args)[option] for option in RULES if vars(args)[option] is not None}
    outputs = [path for path in (args.json, args.html) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise UserError("--json and --html name the same file. Give each its own.")
    inputs = [*paths, *args.data.rglob("*.h5"), *engines, SHIPPED, args.reference, args.profile]
    for output in outputs:
        refuse_to_replace(output, map(Path, filter(None, inputs)))
    scans = survey(args.data, paths, load_profile(args.profile), patches)
    with ExitStack() as stack:
        drafts = {path: stack.enter_context(atomic_output(path)) for path in outputs}
        contenders = open_contenders(stack, engines, args.runtime, args.reference, args.keys)
        measured = Measurements(scans, contenders, patches, args.baseline, args.sample)
        found = results(measured, limits)
        print(summary(found))
        if args.json:
            drafts[args.json].write_text(json.dumps(found, indent=1, allow_nan=False))
        if args.html:
            from edge.audit.page import render

            drafts[args.html].write_text(render(found, measured), encoding="utf-8")
    return 0 if found["passed"] else 1
