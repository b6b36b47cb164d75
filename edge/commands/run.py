"""edge-run"""

import argparse
import shlex
import shutil
import sys
from contextlib import closing
from pathlib import Path

from edge.commands.options import add_engine_options, add_picture_options
from firmware_bridge.commands.options import add_profile_option, add_replace_option
from firmware_bridge.console import command, positive
from firmware_bridge.defaults import DEFAULT_ADDRESS
from firmware_bridge.errors import UserError

VIEW_PORT = 8765


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Denoise frames as they arrive over ZeroMQ, and send them back."
    )
    add_engine_options(parser)
    add_picture_options(parser)
    add_profile_option(parser)
    parser.add_argument(
        "--bind",
        metavar="ADDR",
        help=f"where to listen (default {DEFAULT_ADDRESS}; with --demo, any free port)",
    )
    guard = parser.add_mutually_exclusive_group()
    guard.add_argument("--keys", type=Path, metavar="DIR", help="the server's folder from probe-keys")
    guard.add_argument("--insecure", action="store_true", help="allow --bind off loopback with no keys")
    parser.add_argument(
        "--view",
        type=int,
        nargs="?",
        const=VIEW_PORT,
        metavar="PORT",
        help="serve the viewer (port %(const)s)",
    )
    parser.add_argument(
        "--record",
        type=Path,
        metavar="DIR",
        help="record raw and denoised frames: at once, or with --view when the page says so",
    )
    parser.add_argument("--subject", default="", help="who is recorded, where there is no viewer")
    parser.add_argument("--site", default="", help="where on the body")
    parser.add_argument("--counters", type=Path, metavar="FILE", help="keep the counters there, as JSON")
    add_replace_option(parser)
    parser.add_argument(
        "--demo", action="store_true", help="feed it from a simulated probe, and measure the gain"
    )
    parser.add_argument("--seconds", type=positive(float), metavar="N", help="end by itself after this long")
    return parser.parse_args()


@command
def main() -> None:
    args = parse()
    if args.demo and args.keys:
        raise UserError(
            "The demo's probe has no keys. Drop --keys, or use `probe-send simulator --keys DIR`."
        )
    if (args.subject or args.site) and (args.view is not None or not args.record):
        raise UserError(
            "--subject and --site label a recording that starts at once: give --record and no --view. "
            "With --view, enter them on the page."
        )
    from edge.denoiser import Denoiser
    from edge.server.gate import Gate
    from edge.server.service import Duties, serve
    from edge.server.status import COUNTERS
    from firmware_bridge.output import check_replaceable
    from firmware_bridge.profile import load_profile

    profile = load_profile(args.profile)
    address = args.bind or ("tcp://127.0.0.1:*" if args.demo else DEFAULT_ADDRESS)
    with (
        closing(Gate(address, args.keys, args.insecure)) as gate,
        Denoiser(args.engine, args.runtime, grain=args.grain, compound=args.compound) as denoiser,
    ):
        if args.counters:
            check_replaceable(args.counters, COUNTERS, (denoiser.path, args.profile), args.replace)
        label = args.subject.strip(), args.site.strip()
        duties = Duties(args.view, args.record, *label, args.counters, args.demo, args.seconds)
        serve(gate, denoiser, profile, duties)
    if args.demo and args.view is None:
        engine = ["--engine", args.engine] if args.engine else []
        print(f"\nTo watch it in the viewer: {shlex.join([_as_typed(), '--demo', '--view', *engine])}")


def _as_typed() -> str:
    """This command's name, with its folder where the shell would not find it."""
    return "edge-run" if shutil.which("edge-run") == sys.argv[0] else sys.argv[0]
