"""edge-run"""

import argparse
import shlex
import shutil
import sys
from contextlib import closing
from pathlib import Path

from edge.commands.options import add_engine_options
from firmware_bridge import DEFAULT_ADDRESS
from firmware_bridge.commands.options import add_profile_option
from firmware_bridge.console import command, positive
from firmware_bridge.errors import UserError

VIEW_PORT = 8765


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Denoise frames as they arrive over ZeroMQ, and send them back."
    )
    add_engine_options(parser)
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
    parser.add_argument("--record", type=Path, metavar="DIR", help="record raw and denoised frames")
    parser.add_argument("--counters", type=Path, metavar="FILE", help="keep the counters there, as JSON")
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
    from edge.denoiser import Denoiser
    from edge.server.gate import Gate
    from edge.server.service import serve
    from firmware_bridge.output import refuse_to_replace
    from firmware_bridge.profile import load_profile

    profile = load_profile(args.profile)
    address = args.bind or ("tcp://127.0.0.1:*" if args.demo else DEFAULT_ADDRESS)
    with (
        closing(Gate(address, args.keys, args.insecure)) as gate,
        Denoiser(args.engine, args.runtime) as denoiser,
    ):
        if args.counters:
            refuse_to_replace(args.counters, filter(None, (denoiser.path, args.profile)))
        serve(gate, denoiser, profile, args.view, args.record, args.counters, args.demo, args.seconds)
    if args.demo and args.view is None:
        engine = ["--engine", args.engine] if args.engine else []
        print(f"\nTo watch it in the viewer: {shlex.join([_as_typed(), '--demo', '--view', *engine])}")


def _as_typed() -> str:
    """This command's name, with its folder where the shell would not find it."""
    return "edge-run" if shutil.which("edge-run") == sys.argv[0] else sys.argv[0]
