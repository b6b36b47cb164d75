"""edge-bench"""

import argparse
import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from edge.commands.options import add_engine_options
from firmware_bridge.commands.connecting import add_server_options, connect
from firmware_bridge.commands.options import add_replace_option
from firmware_bridge.console import command, frame_size, positive
from firmware_bridge.errors import UserError
from firmware_bridge.output import checked_output, json_kind

FIGURES = json_kind("result of edge-bench", "format", "frame", "pixels", "fps")
ENGINE_ROW = "{p50_ms:8.3f} {p99_ms:8.3f} {max_ms:8.3f} {count:7} {offline_fps:10.0f}  {:8}  {}: "
ENGINE = "{engine} on {device}, model {model}"
LIMITS = {
    "engine": "The engine is the limit: it takes {engine_ms:.2f} ms a frame. "
    "shipped-fast is quicker, and so is an engine from edge-build.",
    "link": "The link, not the engine, is the limit: it carried {carried_mbit_s:.0f} Mbit/s each way, and "
    "this stream needs {needed_mbit_s:.0f}. Use a faster link, or smaller frames or pixel types.",
    "delay": "Engine and link both have the throughput, but frames were held up. Look for other load on "
    "either machine, and for a slow or wireless hop between them.",
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Time engines in this process and name the fastest; or, with --to, test a running server "
        "and exit with 1 if it fails."
    )
    add_engine_options(parser, several=True)
    add_server_options(parser)
    parser.add_argument(
        "--frame", type=frame_size, metavar="DxA", help="default 300x600, or the engine's size"
    )
    parser.add_argument("--pixels", choices=("uint8", "uint16", "float32"), default="uint8")
    parser.add_argument("--fps", type=positive(float), metavar="N", help="the probe's rate (default 333)")
    parser.add_argument(
        "--seconds", type=positive(float), default=3, metavar="N", help="for each (default 3)"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures there")
    add_replace_option(parser)
    return parser.parse_args()


@command
def main() -> int:
    args = parse()
    if args.to and args.engine:
        raise UserError("With --to, the server's engine is timed. Drop --engine, or give it to edge-run.")
    from firmware_bridge.frames import PROBE_FPS, check_shape

    args.fps = args.fps or PROBE_FPS
    if args.frame:
        check_shape(args.frame)
    with ExitStack() as stack:
        if args.json:
            draft = stack.enter_context(checked_output(args.json, FIGURES, args.engine or [], args.replace))
        report = _server(args) if args.to else _engines(args)
        if args.json:
            conditions = {"format": 1, "frame": args.frame, "pixels": args.pixels, "fps": args.fps}
            draft.write_text(json.dumps(conditions | report, indent=2) + "\n")
    return int(not report.get("passed", True))


def _engines(args: argparse.Namespace) -> dict[str, Any]:
    from edge.bench import bench_engine
    from edge.denoiser import Denoiser
    from edge.timing import noise_frame, usual_shape

    results = []
    with ExitStack() as stack:  # all at once, so that a bad name costs no waiting and all get one size
        denoisers = [stack.enter_context(Denoiser(name, args.runtime)) for name in args.engine or [None]]
        args.frame = args.frame or usual_shape(*(denoiser.frame_shapes for denoiser in denoisers))
        frame = noise_frame(args.frame, args.pixels)
        print(
            "{}x{} {}, host to host, against {:g} frames a second".format(*args.frame, args.pixels, args.fps)
        )
        print("  p50 ms   p99 ms   max ms  frames  offline/s  keeps up  engine")
        for denoiser in denoisers:
            results.append(result := bench_engine(denoiser, frame, args.seconds, args.fps))
            keeps_up = "yes" if result["keeps_up"] else "no"
            print((ENGINE_ROW + ENGINE).format(keeps_up, denoiser.path.name, **result), flush=True)
    fastest, *others = sorted(results, key=lambda result: result["p50_ms"])
    if others:
        print(f"Fastest: {fastest['file']}, {others[0]['p50_ms'] / fastest['p50_ms']:.2f}x the next")
    return {"engines": results, "fastest": fastest["file"]}


def _server(args: argparse.Namespace) -> dict[str, Any]:
    from edge.bench import BURST, bench_server
    from edge.timing import noise_frame, usual_shape
    from firmware_bridge.client.tally import Timing
    from firmware_bridge.wire import Flag

    with connect(args, Flag.TEST | Flag.PROFILED) as client:
        server = client.describe()
        args.frame = args.frame or usual_shape(server["frame_shapes"])
        about = {"model": server["model"]["id"], "engine": server["engine"], "device": server["device"]}
        print(("{}x{} {} to {}: " + ENGINE).format(*args.frame, args.pixels, client.address, **about))
        result = bench_server(client, noise_frame(args.frame, args.pixels), args.seconds, args.fps)
    alone, live = Timing(**result["alone"]), Timing(**result["live"])
    print(f"one at a time  round trip {alone}; the engine takes {result['engine_ms']:.2f} ms")
    print("lossless       {lossless_fps:.0f} frames a second, {carried_mbit_s:.0f} Mbit/s".format(**result))
    print(
        f"live           round trip {live};", "{dropped} dropped and {lost} lost of {sent}".format(**result)
    )
    verdict = "PASS" if result["passed"] else "FAIL"
    print(f"{verdict} at {args.fps:g} frames a second in bursts of {BURST}")
    if result["limit"]:
        print(LIMITS[result["limit"]].format(**result))
    return {"address": client.address, **about, **result}
