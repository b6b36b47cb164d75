"""edge-denoise: files or folders, offline."""

import argparse
from pathlib import Path

from edge.commands.options import add_engine_options, add_picture_options
from firmware_bridge.commands.options import add_profile_option, add_replace_option
from firmware_bridge.console import EXIT_REFUSED, command


@command
def main() -> int:
    parser = argparse.ArgumentParser(
        prog="edge-denoise",
        description="Denoise a file or a folder. The result has the input's shape, type and scale.",
    )
    parser.add_argument(
        "input", metavar="IN", type=Path, help="any file that probe-import reads, or a folder"
    )
    parser.add_argument(
        "output",
        metavar="OUT",
        help="a .h5, .npy, .tif, .png, .mat, .nii or .nrrd file, or a folder for one result to each file",
    )
    parser.add_argument(
        "--format",
        choices=("h5", "npy", "tif", "png", "mat", "nii", "nrrd"),
        help="of the files in a folder OUT (default: like IN's)",
    )
    add_engine_options(parser)
    add_picture_options(parser)
    parser.add_argument(
        "--merge-repeats", action="store_true", help="register each frame's repeats and denoise their mean"
    )
    add_profile_option(parser)
    add_replace_option(parser)
    args = parser.parse_args()

    from edge.denoiser import Denoiser
    from edge.offline.inputs import Options
    from edge.offline.jobs import plan_jobs
    from edge.offline.run import denoise_files
    from firmware_bridge.profile import load_profile

    profile, jobs = load_profile(args.profile), plan_jobs(args.input, args.output, args.format)
    with Denoiser(args.engine, args.runtime, grain=args.grain, compound=args.compound) as denoiser:
        options = Options(profile, args.merge_repeats, args.replace, (args.profile, denoiser.path))
        return 0 if denoise_files(denoiser, jobs, options) else EXIT_REFUSED
