"""edge-truth: register each scan's repeats to repeat 0, and average them."""

import argparse
from pathlib import Path

from firmware_bridge.commands.options import add_profile_option, add_replace_option
from firmware_bridge.console import EXIT_REFUSED, command, import_extra, print_error
from firmware_bridge.errors import UserError

MOTION, AVERAGE = ".motion.png", ".average.tif"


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
    parser.add_argument(
        "--tiff", action="store_true", help="also save the registered average, as NAME.average.tif"
    )
    add_profile_option(parser)
    add_replace_option(parser)
    return parser.parse_args()


@command
def main() -> int:
    args = parse()
    from edge.merging import merged_frames
    from edge.truth.average import incomplete_note
    from edge.truth.elastix import elastix_field
    from edge.truth.outputs import AVERAGE_KIND, output_paths, truth_kind, write_average
    from edge.truth.report import MOTION_KIND, describe, draw
    from edge.truth.store import write_truth
    from firmware_bridge.output import check_replaceable
    from firmware_bridge.profile import load_profile
    from firmware_bridge.readers import open_source
    from firmware_bridge.readers.finding import find_scans

    find_field = None
    if args.method == "elastix":
        import_extra("itk", "elastix")
        find_field = elastix_field
    profile = load_profile(args.profile)
    outputs = output_paths([scan for given in args.scans for scan in find_scans(given, profile)], args.output)
    for scan, output in outputs.items():  # now, rather than after an hour's work
        with open_source(scan, profile) as source:
            kinds = {output: truth_kind(source), output.with_suffix(MOTION): MOTION_KIND}
            if args.tiff:
                kinds[output.with_suffix(AVERAGE)] = AVERAGE_KIND
            for path, kind in kinds.items():
                check_replaceable(path, kind, [*outputs, *source.files, args.profile], args.replace)

    def make(scan: Path, output: Path) -> list[str]:
        with open_source(scan, profile) as source:
            motions = write_truth(source, output, find_field, args.replace)
            left_out = incomplete_note(source)
        lines = ["It had its truth already, which was copied."]
        if motions:
            draw(motions, scan.name, output.with_suffix(MOTION), args.replace)
            lines = [*describe(motions), f"{left_out}Motion: {output.with_suffix(MOTION)}"]
        if args.tiff:
            with open_source(output) as aligned:
                write_average(output.with_suffix(AVERAGE), merged_frames(aligned), aligned, args.replace)
            lines.append(f"Average: {output.with_suffix(AVERAGE)}")
        return lines

    failed = False
    for scan, output in outputs.items():
        try:
            print(output, *make(scan, output), sep="\n  ", flush=True)
        except UserError as error:  # one bad scan need not stop the others
            print_error(error)
            failed = True
    return EXIT_REFUSED if failed else 0
