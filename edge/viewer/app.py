"""The page's files and routes, and the guard in front of them all."""

import re
import secrets
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from edge.viewer.routes import Routes
from firmware_bridge.errors import UserError, explain

PAGE = Path(__file__).with_name("page")
PAGE_FILE = re.compile(r"/page/([^/]*)/.*")  # the token is in the path, which modules that are imported keep
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, for an SSH tunnel
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def make_app(token: str, routes: Routes) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not OWN_HOST.fullmatch(host) or request.headers.get("Origin") not in (None, f"http://{host}"):
            raise web.HTTPForbidden(text="The viewer answers only its own page, at 127.0.0.1 or localhost.")
        page_file = PAGE_FILE.fullmatch(request.path)
        given = page_file[1] if page_file else request.query.get("token", "")
        if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
            raise web.HTTPForbidden(text="Open the whole address that edge-run printed, with its token.")
        try:
            return await handler(request)
        except (UserError, OSError) as error:
            raise web.HTTPBadRequest(text=explain(error).encode(errors="replace").decode()) from None

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    async def index(_: web.Request) -> web.Response:
        page = (PAGE / "index.html").read_text("utf-8")
        return web.Response(text=page.replace("{token}", token), content_type="text/html")

    app = web.Application(middlewares=[guard], client_max_size=1 << 14)
    app.on_response_prepare.append(add_headers)
    app.add_routes([web.get("/", index), web.static(f"/page/{token}", PAGE), *routes.table()])
    return app
