"""A running proxy, as a test drives it: over HTTP alone."""

import asyncio
import json
from urllib.parse import urlencode

from tests.support import raw

PATIENCE_MS = 30_000


async def until(condition):
    """Polls a function, plain or async, until it gives something true."""
    async with asyncio.timeout(PATIENCE_MS / 1000):
        while True:
            value = condition()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            await asyncio.sleep(0.005)


class Driver:
    def __init__(self, url, control_url=None, inside=None):
        self.url = url
        self.control_url = control_url or url
        self.inside = inside  # the Proxy, or the process

    async def call(self, method, path, body=None, /, headers=(), **query):
        """The raw response of a control call, with `.json` if it is JSON."""
        body = json.dumps(body) if isinstance(body, dict | list) else body or ""
        response = await raw.fetch(
            self.control_url,
            f"/__chaos{path}?{urlencode(query)}",
            method=method,
            headers=headers,
            body=body.encode() if isinstance(body, str) else body,
        )
        if response.headers.get("Content-Type", "").startswith("application/json"):
            response.json = json.loads(response.body)
        return response

    async def ok(self, method, path, body=None, /, **query):
        response = await self.call(method, path, body, **query)
        assert response.status == 200, response.body
        return getattr(response, "json", response.body)

    async def put(self, *rules, scope="default", **keys):
        return await self.ok("PUT", "/profile", {"seed": 1, "rules": rules, **keys}, scope=scope)

    async def log(self, **query):
        return (await self.ok("GET", "/log", **query))["entries"]

    async def wait_for(self, type, count=1, **query):
        entries = await self.log(type=type, count=count, waitMs=PATIENCE_MS, **query)
        assert len(entries) >= count
        return entries

    async def requests(self, **query):
        return (await self.ok("GET", "/requests", **query))["requests"]

    async def open(self, target="/", **keys):
        return await raw.open_stream(self.url, target, **keys)

    async def fetch(self, target="/", **keys):
        return await raw.fetch(self.url, target, **keys)
