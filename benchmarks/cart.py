"""A live stream with the viewer and the recorder on, against one without: python -m benchmarks.cart"""

import argparse
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import repeat
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.bridge import passthrough_model
from edge.timing import Timing, noise_frame
from firmware_bridge import Client
from firmware_bridge.console import frame_size
from firmware_bridge.frames import PROBE_FPS, PROBE_SHAPE, from_unit, to_unit
from firmware_bridge.readers.recordings import Recording
from tests.bridge.servers import serving

COUNT_PICTURES = """
window.pictures = 0;
const pens = OffscreenCanvasRenderingContext2D.prototype, put = pens.putImageData;
pens.putImageData = function (...args) { pictures += 0.5; put.apply(this, args); };  // raw, then denoised
"""


def stream(model, frame, count, fps, folder=None, browser=False):
    """Prints a table row, and returns how many frames were dropped or not recorded."""
    with ExitStack() as stack:
        server = stack.enter_context(serving(model, *(("--view", 0, "--record", folder) if folder else ())))
        if folder and not browser:
            time.sleep(2)  # for the viewer and the recorder to start
        if browser:
            chromium = stack.enter_context(sync_playwright()).chromium
            page = chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.add_init_script(COUNT_PICTURES)
            page.goto(server.wait_for(r"viewer +(\S+)")[1], wait_until="commit")
            page.get_by_text("0 frames recorded").wait_for()
        with Client(server.address, pixel_um=(5, 10)) as client:
            replies = client.stream(repeat(frame, count), live=True, fps=fps)
            times_ms = [reply.latency_ms for reply in replies if reply.clean is not None]
        shown = f"{page.evaluate('pictures') * fps / count:.0f}" if browser else ""
    recorded = Recording(Path(folder)).frame_count if folder else ""
    timing, dropped = Timing.of(times_ms), count - len(times_ms)
    state = "on, in Chromium" if browser else "on" if folder else "off"
    print(
        f"| {frame.dtype} | {state} | {count} | {dropped} | {recorded} | {shown} "
        f"| {timing.p50_ms:.2f} | {timing.p99_ms:.2f} |"
    )
    return dropped + (count - recorded if folder else 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--fps", type=float, default=PROBE_FPS)
    parser.add_argument("--frame", type=frame_size, default=PROBE_SHAPE)
    parser.add_argument("--pixels", nargs="+", default=["uint8", "uint16"])
    args = parser.parse_args()
    print("| Pixels | Viewer, recorder | Sent | Dropped | Recorded | Shown a second | p50 ms | p99 ms |")
    print("|---" * 8 + "|")
    count, lost = round(args.seconds * args.fps), 0
    with passthrough_model() as model:
        for dtype in args.pixels:
            frame = from_unit(to_unit(noise_frame(args.frame)), dtype)
            stream(model, frame, count, args.fps)
            for browser in (False, True):
                with tempfile.TemporaryDirectory() as folder:
                    lost += stream(model, frame, count, args.fps, folder, browser)
    return bool(lost)


if __name__ == "__main__":
    sys.exit(main())
