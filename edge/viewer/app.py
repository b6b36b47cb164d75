"""The viewer's routes, and the guard in front of them all."""

import re
import secrets
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from edge.taps.channel import Borrower
from edge.viewer.latest import Latest

PAGE = Path(__file__).with_name("page")
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, for an SSH tunnel
MAX_LABEL = 100
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def make_app(link: Borrower, latest: Latest) -> web.Application:
    token = link.settings["token"]

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not OWN_HOST.fullmatch(host) or request.headers.get("Origin") not in (None, f"http://{host}"):
            raise web.HTTPForbidden(text="The viewer answers only its own page, at 127.0.0.1 or localhost.")
        if not secrets.compare_digest(
            request.query.get("token", "").encode(errors="replace"), token.encode()
        ):
            raise web.HTTPForbidden(text="Open the whole address that edge-run printed, with its token.")
        return await handler(request)

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    async def index(_: web.Request) -> web.Response:
        page = (PAGE / "index.html").read_text("utf-8")
        return web.Response(text=page.replace("{token}", token), content_type="text/html")

    async def news(request: web.Request) -> web.Response:
        return web.Response(body=latest.news(request.query.get("shown", "")))

    async def start(request: web.Request) -> web.Response:
        form = await request.post()
        label = {name: str(form.get(name, "")).strip() for name in ("subject", "site")}
        if not label["subject"]:
            raise web.HTTPBadRequest(text="Enter a subject.")
        if any(
            len(text) > MAX_LABEL or re.search(r"[\0-\x1f\ud800-\udfff]", text) for text in label.values()
        ):
            raise web.HTTPBadRequest(
                text=f"Subject and site are each one line of up to {MAX_LABEL} characters."
            )
        link.send({"start": label})
        return web.Response(status=202)

    async def stop(_: web.Request) -> web.Response:
        link.send({"stop": True})
        return web.Response(status=202)

    app = web.Application(middlewares=[guard], client_max_size=1 << 14)
    app.on_response_prepare.append(add_headers)
    app.add_routes([web.get("/", index), web.get("/news", news), web.static("/page", PAGE)])
    app.add_routes([web.post("/recorder/start", start), web.post("/recorder/stop", stop)])
    return app
