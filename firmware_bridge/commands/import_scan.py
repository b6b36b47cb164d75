"""probe-import: a lab's files to a scan file."""

import argparse
from dataclasses import replace
from pathlib import Path

from firmware_bridge.commands.options import add_profile_option, add_replace_option, with_wildcards_expanded
from firmware_bridge.console import command, positive


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="probe-import",
        description="Turn a lab's files into one scan file. Reads NumPy, HDF5, TIFF, PNG, JPEG, BMP, "
        "MATLAB, NIfTI, NRRD, Thorlabs .oct, DICOM, text and headerless files, and folders of them.",
        epilog="With a new scanner, start with: probe-import --inspect FILE",
    )
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="files or folders of one scan")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="SCAN", help="the .h5 to write; with --inspect, a folder"
    )
    parser.add_argument(
        "--subject", metavar="ID", help="a code for the person, by which training splits data"
    )
    parser.add_argument("--site", metavar="NAME", help="the place on the body")
    add_profile_option(parser)
    parser.add_argument(
        "--repeats", type=positive(int), metavar="N", help="looks at each position; overrides the profile"
    )
    parser.add_argument(
        "--repeat-order",
        choices=("volume", "consecutive"),
        help="whole volumes in turn, or all the repeats of a position in a row",
    )
    parser.add_argument(
        "--inspect", action="store_true", help="import nothing: draft a profile and save previews"
    )
    add_replace_option(parser)
    args = parser.parse_args()
    args.files = with_wildcards_expanded(args.files)
    if not args.inspect and not (args.output and (args.subject or "").strip()):
        parser.error("-o SCAN and --subject ID are needed, unless you --inspect")
    return args


@command
def main() -> None:
    args = parse()
    from firmware_bridge.files.writers import Destination
    from firmware_bridge.profile import Profile, load_profile
    from firmware_bridge.readers.ordering import in_counting_order

    profile, files = load_profile(args.profile), in_counting_order(args.files)
    if files != args.files:
        print(f"Taking the files in counting order, {files[0]} to {files[-1]}.")
    if given := {key: value for key in ("repeats", "repeat_order") if (value := getattr(args, key))}:
        profile = replace(profile or Profile(), **given)
    if args.inspect:
        from firmware_bridge.files.inspection import inspect

        folder = args.output or Path(f"{files[0].resolve().stem}-inspect")
        inspect(files, profile or Profile(), Destination(folder, replace=args.replace))
    else:
        from firmware_bridge.files.importing import import_scan

        destination = Destination(args.output, [args.profile], args.replace)
        import_scan(files, destination, profile, args.subject.strip(), args.site)
