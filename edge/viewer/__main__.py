"""Serves the page for as long as the frame loop lives."""

import asyncio
import os
import socket
from contextlib import suppress
from pathlib import Path

import cv2
from aiohttp import web

from edge.taps.channel import Borrower
from edge.viewer.app import make_app
from edge.viewer.feed import PageFeed
from edge.viewer.routes import Routes

POLL_S = 1 / 50
NICENESS = 5


async def serve(link: Borrower) -> None:
    feed = PageFeed(link)
    app = make_app(link.settings["token"], Routes(link, feed))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.SockSite(runner, socket.socket(fileno=link.settings["listener"])).start()
    while link.alive:
        feed.update()
        await asyncio.sleep(POLL_S)
    await runner.cleanup()


def give_way() -> None:
    """Where processor time or memory runs short, this process is the first to go without."""
    os.nice(NICENESS)
    cv2.setNumThreads(0)
    # Linux may share out time by session first, and this process has one of its own.
    for name, value in (("oom_score_adj", 1000), ("autogroup", NICENESS)):
        with suppress(OSError):
            Path("/proc/self", name).write_text(str(value))


if __name__ == "__main__":
    give_way()
    asyncio.run(serve(Borrower()))
