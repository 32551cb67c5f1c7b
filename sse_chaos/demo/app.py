"""The demo's routes. Its links are relative, so it also works below a scope's path prefix."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from sse_chaos.demo.answer import RECORDS

STATIC = Path(__file__).parent / "static"
TOKEN_INTERVAL_S = 0.028

_RESUME_POINTS = {"": 0} | {str(number): number for number in range(len(RECORDS) + 1)}
_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


def create_app() -> web.Application:
    app = web.Application()
    app.router.add_get("/", _redirect("chat"))
    app.router.add_get("/chat/", _redirect("../chat"))
    app.router.add_get("/chat", _file(STATIC / "chat.html"))
    for path in (*STATIC.glob("*.js"), *STATIC.glob("*.css")):
        app.router.add_get(f"/chat/assets/{path.name}", _file(path))
    app.router.add_get("/chat/stream", _stream, allow_head=False)
    app.router.add_post("/chat/stream", _stream)
    app.router.add_options("/chat/stream", _preflight)
    app.on_response_prepare.append(_allow_any_origin)
    return app


@contextlib.asynccontextmanager
async def running_demo(host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[str]:
    """Serve the demo app for the length of the block, and give its URL."""
    runner = web.AppRunner(
        create_app(), access_log=None, handler_cancellation=True, shutdown_timeout=0.1
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        address, bound_port = runner.addresses[0][:2]
        yield str(URL.build(scheme="http", host=address, port=bound_port))
    finally:
        await runner.cleanup()


def _redirect(target: str) -> Handler:
    async def handler(request: web.Request) -> web.StreamResponse:
        query = request.rel_url.raw_query_string
        location = f"{target}?{query}" if query else target
        return web.Response(status=302, headers={"Location": location})

    return handler


def _file(path: Path) -> Handler:
    body = path.read_bytes()

    async def handler(_request: web.Request) -> web.StreamResponse:
        return web.Response(
            body=body,
            content_type=_CONTENT_TYPES[path.suffix],
            charset="utf-8",
            headers={"Cache-Control": "no-cache"},
        )

    return handler


async def _stream(request: web.Request) -> web.StreamResponse:
    await request.read()
    # A new EventSource cannot set a header, so the page passes the id in the query. The header
    # wins: on a reconnect it is the later of the two.
    last_id = request.headers.get("Last-Event-ID") or request.query.get("lastEventId", "")
    if last_id not in _RESUME_POINTS:
        raise web.HTTPBadRequest(text=f"Last-Event-ID should be a number up to {len(RECORDS)}\n")
    remaining = RECORDS[_RESUME_POINTS[last_id] :]
    if not remaining:
        return web.Response(status=204)  # tells EventSource to stop reconnecting

    response = web.StreamResponse(
        headers={"Content-Type": "text/event-stream; charset=utf-8", "Cache-Control": "no-store"}
    )
    with contextlib.suppress(ConnectionError):
        await response.prepare(request)
        for record in remaining:
            await asyncio.sleep(TOKEN_INTERVAL_S)
            await response.write(record)
    return response


async def _preflight(request: web.Request) -> web.StreamResponse:
    headers = {"Access-Control-Allow-Methods": "GET, POST"}
    if asked := request.headers.get("Access-Control-Request-Headers"):
        headers["Access-Control-Allow-Headers"] = asked
    return web.Response(status=204, headers=headers)


async def _allow_any_origin(request: web.Request, response: web.StreamResponse) -> None:
    """The demo holds nothing private. Credentials are allowed so that a scope cookie works."""
    response.headers["Vary"] = "Origin"
    if origin := request.headers.get("Origin"):
        response.headers["Access-Control-Allow-Origin"] = origin
        response.headers["Access-Control-Allow-Credentials"] = "true"
