"""An ordinary sse-starlette server, on a free port."""

import asyncio
import socket

import uvicorn
from sse_starlette import EventSourceResponse
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

listeners = set()


async def count(request):
    first = int(request.headers.get("Last-Event-ID", 0)) + 1
    word = (await request.body()).decode() or "número"
    events = ({"id": str(n), "event": "count", "data": f"{word}\n{n}"} for n in range(first, 11))
    return EventSourceResponse(events, ping=3600)


async def idle(request):
    async def events():
        listeners.add(request.client)
        try:
            yield {"data": "hello"}
            await asyncio.Future()
        finally:
            listeners.remove(request.client)

    return EventSourceResponse(events(), ping=0.05)


routes = [
    Route("/count", count, methods=["GET", "POST"]),
    Route("/idle", idle),
    Route("/listeners", lambda request: JSONResponse(len(listeners))),
]

if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_level="warning")).run([listener])
