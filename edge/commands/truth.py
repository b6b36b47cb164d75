"""edge-truth: register each scan's repeats to repeat 0, and average them."""

import argparse
import sys
from pathlib import Path

from firmware_bridge.commands.options import add_profile_option
from firmware_bridge.console import EXIT_REFUSED, command, import_extra
from firmware_bridge.errors import UserError


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="edge-truth",
        description="Make the ground truth: register each repeat to repeat 0, then average. "
        "Each scan gives NAME.h5 and NAME.motion.png. Repeats that cannot be aligned are reported.",
    )
    parser.add_argument(
        "scans", nargs="+", type=Path, metavar="SCAN", help="scan files, recordings or folders of them"
    )
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="DIR", help="the folder to write to"
    )
    parser.add_argument(
        "--method",
        choices=("builtin", "elastix"),
        default="builtin",
        help="elastix is the paper's affine plus B-spline registration: slow, and needs the elastix extra",
    )
    add_profile_option(parser)
    return parser.parse_args()


@command
def main() -> int:
    args = parse()
    from edge.truth.average import incomplete_note
    from edge.truth.elastix import elastix_field
    from edge.truth.outputs import check_replaceable, output_paths
    from edge.truth.report import describe, draw
    from edge.truth.store import write_truth
    from firmware_bridge.output import refuse_to_replace
    from firmware_bridge.profile import load_profile
    from firmware_bridge.readers import open_source
    from firmware_bridge.readers.finding import find_scans

    find_field = None
    if args.method == "elastix":
        import_extra("itk", "elastix")
        find_field = elastix_field
    profile = load_profile(args.profile)
    outputs = output_paths([scan for given in args.scans for scan in find_scans(given)], args.output)
    for scan, output in outputs.items():  # now, rather than after an hour's work
        refuse_to_replace(output, outputs)
        with open_source(scan, profile) as source:
            check_replaceable(output, source)

    failed = False
    for scan, output in outputs.items():
        try:
            with open_source(scan, profile) as source:
                motions, note = write_truth(source, output, find_field), incomplete_note(source)
        except UserError as error:  # one bad scan need not stop the others
            print(f"error: {error}", file=sys.stderr)
            failed = True
            continue
        lines = ["It had its truth already, which was copied."]
        if motions:
            picture = output.with_suffix(".motion.png")
            draw(motions, scan.name, picture)
            lines = [*describe(motions), f"{note}Motion: {picture}"]
        print(output, *lines, sep="\n  ", flush=True)
    return EXIT_REFUSED if failed else 0
