"""The official MCP client and server, with the proxy between them."""

from contextlib import AsyncExitStack

import pytest
from mcp import Client, MCPError
from mcp.client.sse import sse_client
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.streamable_http import EventMessage, EventStore

from tests.support.asgi import served
from tests.support.recipes import recipe_profile

every_transport = pytest.mark.parametrize("transport", ["http", "http-with-sessions", "sse"])


class Events(EventStore):
    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        stream_id, _ = self.events[int(last_event_id) - 1]
        for number, (stream, message) in enumerate(self.events, start=1):
            if number > int(last_event_id) and stream == stream_id and message:
                await send_callback(EventMessage(message, str(number)))
        return stream_id


class Agency:
    """A server with one tool, and a proxy in front of it."""

    def __init__(self):
        self.booked, self.progress = [], []
        self.server = MCPServer("Agency", log_level="CRITICAL")

        @self.server.tool()
        async def book(city: str, ctx: Context) -> str:
            self.booked.append(city)
            await ctx.report_progress(1, 2)
            await ctx.report_progress(2, 2)
            return f"Booked {city}"

    def app(self, transport):
        if transport == "sse":
            return self.server.sse_app()
        if transport == "resumable":
            return self.server.streamable_http_app(event_store=Events(), retry_interval=1)
        return self.server.streamable_http_app()

    async def book(self, client):
        async def note(progress, total, message):
            self.progress.append(progress)

        return await client.call_tool("book", {"city": "Rome"}, progress_callback=note)


@pytest.fixture
def agency():
    return Agency()


@pytest.fixture
async def connect(request, agency, start_proxy, monkeypatch):
    """`await connect(transport)`: a client, in a scope under the recipe of the test's name."""
    monkeypatch.setenv("no_proxy", "*")
    recipe = recipe_profile("mcp", request.node.originalname.removeprefix("test_"))
    async with AsyncExitStack() as stack:

        async def connect(transport, broken=True):
            url = await stack.enter_async_context(served(agency.app(transport)))
            agency.proxy = proxy = await start_proxy(url)
            await proxy.ok("PUT", "/profile", recipe if broken else {"rules": []}, scope="own")
            origin = (await proxy.ok("POST", "/origin", scope="own"))["origin"]
            if transport == "sse":
                return Client(sse_client(f"{origin}/sse"))
            return Client(f"{origin}/mcp", mode="auto" if transport == "http" else "legacy")

        yield connect
        audit = await agency.proxy.ok("GET", "/audit", scope="own")
        assert audit["ok"], audit


@pytest.mark.parametrize("broken", [False, True])
@every_transport
async def test_a_break_before_the_result(transport, broken, agency, connect):
    async with await connect(transport, broken) as client:
        if broken:
            with pytest.raises(MCPError, match=r"without a response|Connection closed"):
                await agency.book(client)
        else:
            assert (await agency.book(client)).content[0].text == "Booked Rome"
    assert (agency.booked, agency.progress) == (["Rome"], [1, 2])


async def test_a_resume(agency, connect):
    async with await connect("resumable") as client:
        assert (await agency.book(client)).content[0].text == "Booked Rome"
    assert (agency.booked, agency.progress) == (["Rome"], [1, 2])


async def test_a_break_of_the_resume(agency, connect):
    async with await connect("resumable") as client:
        with pytest.raises(MCPError, match="reconnection attempts were exhausted"):
            await agency.book(client)
        assert [tool.name for tool in (await client.list_tools()).tools] == ["book"]
    assert (agency.booked, agency.progress) == (["Rome"], [1])


@every_transport
async def test_an_error_for_the_call(transport, agency, connect):
    async with await connect(transport) as client:
        with pytest.raises(MCPError, match="The server had an error"):
            await agency.book(client)


@every_transport
async def test_a_tool_that_reports_a_failure(transport, agency, connect):
    async with await connect(transport) as client:
        result = await agency.book(client)
    assert (result.is_error, result.content[0].text) == (True, "The server had an error.")
