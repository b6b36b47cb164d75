"""probe-send"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from firmware_bridge import DEFAULT_ADDRESS
from firmware_bridge.commands.connecting import add_server_options, connect
from firmware_bridge.commands.options import add_profile_option
from firmware_bridge.console import command, frame_size, positive
from firmware_bridge.errors import UserError

if TYPE_CHECKING:
    from firmware_bridge.profile import Profile
    from firmware_bridge.source import Source

SIMULATOR, OCTPROZ = "simulator", "octproz://"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Play frames to a running edge-run, as the probe would.")
    parser.add_argument(
        "source", metavar="SOURCE", help=f"a file or folder, {SIMULATOR}, or {OCTPROZ}HOST:PORT"
    )
    add_server_options(parser, DEFAULT_ADDRESS)
    add_profile_option(parser)
    parser.add_argument(
        "--lossless", action="store_true", help="wait for the server, so that no frame is dropped"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="save the clean frames; implies --lossless")
    parser.add_argument(
        "--fps", type=positive(float), metavar="N", help="default 333, or flat out if lossless"
    )
    parser.add_argument("--all-repeats", action="store_true", help="send every repeat, not only the first")
    parser.add_argument("--loop", action="store_true", help="play until Ctrl-C, as the live simulator does")
    parser.add_argument("--frames", type=positive(int), metavar="N", help="stop after this many")
    parser.add_argument(
        "--frame", type=frame_size, metavar="DxA", help="the simulator's size (default 300x600)"
    )
    parser.add_argument("--timestamps", action="store_true", help="OCTproZ's header includes a timestamp")
    return parser.parse_args()


@command
def main() -> None:
    args = parse()
    from firmware_bridge.probe.playback import Plan, play
    from firmware_bridge.profile import load_profile
    from firmware_bridge.wire import Flag

    live, profile = not (args.lossless or args.out), load_profile(args.profile)
    loop = args.loop or (args.source == SIMULATOR and bool(live or args.frames))
    plan = Plan(live, args.fps, args.all_repeats, loop, args.frames, args.out)
    replayed = args.source != SIMULATOR and not args.source.lower().startswith(OCTPROZ)
    with _open(args, profile) as source:
        info = source.info
        flags = Flag.PROFILED * info.profiled | Flag.SIMULATED * info.simulated | Flag.REPLAYED * replayed
        with connect(args, flags, info.pixel_um) as client:
            play(source, client, plan, profile)


def _open(args: argparse.Namespace, profile: "Profile | None") -> "Source":
    if args.frame and args.source != SIMULATOR:
        raise UserError("--frame sets the simulator's size; other sources have their own. Drop it.")
    if args.source == SIMULATOR:
        from firmware_bridge.frames import PROBE_SHAPE
        from firmware_bridge.simulator.scan import SimulatedScan

        if args.profile:
            raise UserError("The simulator's frames need no profile. Drop --profile.")
        return SimulatedScan(args.frame or PROBE_SHAPE, 6 if args.all_repeats else 1)
    if args.source.lower().startswith(OCTPROZ):
        from firmware_bridge.probe.octproz import OctprozStream

        return OctprozStream(args.source, args.timestamps, args.timeout, profile)
    from firmware_bridge.readers import open_source

    return open_source(args.source, profile)
