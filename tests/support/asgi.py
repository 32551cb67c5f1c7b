"""Serves an ASGI app on loopback, in the test's own event loop."""

import asyncio
from contextlib import asynccontextmanager, nullcontext

import uvicorn

from tests.support.driver import until


class _Server(uvicorn.Server):
    def capture_signals(self):
        return nullcontext()  # they are pytest's


@asynccontextmanager
async def served(app):
    """Gives the app's URL."""
    config = uvicorn.Config(app, port=0, log_config=None, ws="none", timeout_graceful_shutdown=1)
    server = _Server(config)
    task = asyncio.create_task(server.serve())
    try:
        await until(lambda: server.started)
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        task.cancel()
        await asyncio.wait([task])
        await server.shutdown()
