"""Serves the page for as long as the frame loop lives."""

import asyncio
import os
import socket

from aiohttp import web

from edge.taps.channel import Borrower
from edge.viewer.app import make_app
from edge.viewer.latest import Latest

POLL_S = 1 / 60


async def serve(link: Borrower) -> None:
    latest = Latest(link)
    runner = web.AppRunner(make_app(link, latest), access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.SockSite(runner, socket.socket(fileno=link.settings["listener"])).start()
    while link.alive:
        latest.update()
        await asyncio.sleep(POLL_S)
    await runner.cleanup()


if __name__ == "__main__":
    os.nice(5)
    asyncio.run(serve(Borrower()))
