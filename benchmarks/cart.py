"""A live stream with the viewer and the recorder on, against one without: python -m benchmarks.cart"""

import argparse
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.request import urlopen

from playwright.sync_api import sync_playwright

from benchmarks.bridge import passthrough_model
from benchmarks.servers import serving
from edge.timing import Timing, noise_frame
from firmware_bridge import Client
from firmware_bridge.console import frame_size
from firmware_bridge.frames import PROBE_FPS, PROBE_SHAPE
from firmware_bridge.readers.recordings import Recording
from firmware_bridge.wire import Place

POSITIONS = 600
SETTLE_S = 2  # for the viewer, the recorder and the browser to finish starting
COUNT_PICTURES = """
window.pictures = new Set();
const pens = CanvasRenderingContext2D.prototype, write = pens.fillText;
pens.fillText = function (text, ...place) {
  if (text.startsWith("Frame ")) pictures.add(text);
  write.call(this, text, ...place);
};"""


def stream(engine, frame, count, fps, duty):
    """Prints a table row, and returns how many frames were dropped or not recorded."""
    with tempfile.TemporaryDirectory() as folder:
        with ExitStack() as stack:
            options = () if duty == "off" else ("--view", 0, "--record", folder)
            facts = stack.enter_context(serving(engine, *options)).facts
            if options:
                urlopen(facts["viewer"].replace("/?", "/recorder/start?"), b"subject=benchmark").close()
            if duty == "browser":
                chromium = stack.enter_context(sync_playwright()).chromium
                browser = chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1024, "height": 600})
                page.add_init_script(COUNT_PICTURES)
                page.goto(facts["viewer"])
            time.sleep(SETTLE_S if options else 0)
            with Client(facts["address"], pixel_um=(5, 10)) as client:
                client.describe(like=frame)
                sweeps = ((frame, Place(*divmod(number, POSITIONS))) for number in range(count))
                replies = client.stream(sweeps, live=True, fps=fps)
                times_ms = [reply.latency_ms for reply in replies if reply.clean is not None]
            shown = f"{page.evaluate('pictures.size') * fps / count:.0f}" if duty == "browser" else ""
        recorded = Recording(Path(folder)).frame_count if options else count
    timing = Timing.of(times_ms)
    dropped = count - len(times_ms)
    print(
        f"| {frame.dtype} | {duty} | {count} | {dropped} | {recorded if options else ''} | {shown} "
        f"| {timing.p50_ms:.2f} | {timing.p99_ms:.2f} |",
        flush=True,
    )
    return dropped + count - recorded


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", help="default: a pass-through model")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--fps", type=float, default=PROBE_FPS)
    parser.add_argument("--frame", type=frame_size, default=PROBE_SHAPE)
    parser.add_argument("--pixels", nargs="+", default=["uint8", "uint16"])
    parser.add_argument("--duties", nargs="+", default=["off", "on", "browser"])
    args = parser.parse_args()
    print("| Pixels | Viewer, recorder | Sent | Dropped | Recorded | Shown a second | p50 ms | p99 ms |")
    print("|---" * 8 + "|")
    count = round(args.seconds * args.fps)
    with passthrough_model() as model:
        lost = [
            stream(args.engine or model, noise_frame(args.frame, dtype), count, args.fps, duty)
            for dtype in args.pixels
            for duty in args.duties
        ]
    return any(lost)


if __name__ == "__main__":
    sys.exit(main())
