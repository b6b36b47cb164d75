"""probe-send"""

import argparse
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from firmware_bridge.commands.connecting import add_server_options, connect
from firmware_bridge.commands.options import add_profile_option, add_replace_option
from firmware_bridge.console import command, frame_size, positive
from firmware_bridge.defaults import DEFAULT_ADDRESS
from firmware_bridge.errors import UserError

if TYPE_CHECKING:
    from firmware_bridge.probe.feed import Feed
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
    add_replace_option(parser)
    parser.add_argument(
        "--fps", type=positive(float), metavar="N", help="default 333, or flat out if lossless"
    )
    parser.add_argument("--all-repeats", action="store_true", help="send every repeat, not only the first")
    parser.add_argument("--loop", action="store_true", help="play until Ctrl-C, as the live simulator does")
    parser.add_argument("--frames", type=positive(int), metavar="N", help="stop after this many")
    parser.add_argument(
        "--frame",
        type=frame_size,
        metavar="DxA",
        help="the simulator's size (default 300x600); for timing, a file is cropped or mirrored to it",
    )
    parser.add_argument("--timestamps", action="store_true", help="OCTproZ's header includes a timestamp")
    return parser.parse_args()


@command
def main() -> None:
    args = parse()
    from firmware_bridge.files.writers import Destination
    from firmware_bridge.probe.playback import Plan, play
    from firmware_bridge.wire import Flag

    with ExitStack() as resources:
        feed = _open(args, resources)
        out = args.out and Destination(args.out, [*feed.files, args.profile], args.replace)
        info, replayed = feed.info, bool(feed.files)
        flags = Flag.PROFILED * info.profiled | Flag.SIMULATED * info.simulated | Flag.REPLAYED * replayed
        with connect(args, flags, info.pixel_um) as client:
            play(feed, client, Plan(_is_live(args), args.fps, args.frames, out))


def _is_live(args: argparse.Namespace) -> bool:
    return not (args.lossless or args.out)


def _open(args: argparse.Namespace, resources: ExitStack) -> "Feed":
    from firmware_bridge.frames import PROBE_SHAPE, check_shape
    from firmware_bridge.probe.feed import replay
    from firmware_bridge.profile import load_profile

    profile, is_octproz = load_profile(args.profile), args.source.lower().startswith(OCTPROZ)
    if args.frame:
        check_shape(args.frame)
    if args.source == SIMULATOR:
        from firmware_bridge.simulator.scan import SimulatedScan

        if profile:
            raise UserError("The simulator's frames need no profile. Drop --profile.")
        scan = SimulatedScan(args.frame or PROBE_SHAPE, 6 if args.all_repeats else 1)
        return replay(scan, args.all_repeats, bool(args.loop or _is_live(args) or args.frames))
    if args.frame and (is_octproz or args.out):
        raise UserError("--frame is for timing the simulator or a file, not for results or OCTproZ. Drop it.")
    if is_octproz:
        from firmware_bridge.probe.octproz import OctprozStream

        stream = OctprozStream(args.source, args.timestamps, args.timeout, profile)
        return resources.enter_context(closing(stream)).feed()
    return replay(resources.enter_context(_open_file(args, profile)), args.all_repeats, args.loop, args.frame)


def _open_file(args: argparse.Namespace, profile: "Profile | None") -> "Source":
    """A file's faults are told at once, with or without a server; but only a server knows its window."""
    from firmware_bridge.client import Client
    from firmware_bridge.readers import open_source
    from firmware_bridge.scale import Undeclared, suggesting_window

    try:
        return open_source(args.source, profile)
    except Undeclared as question:
        if "window_db" in str(question):
            with suppress(TimeoutError), Client(args.to, min(args.timeout, 2), args.keys) as client:
                window_db = client.describe()["model"]["window_db"]
                with suggesting_window(window_db):
                    return open_source(args.source, profile)
        raise
