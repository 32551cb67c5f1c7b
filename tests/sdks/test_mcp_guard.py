"""The official MCP server keeps its own guards behind the proxy."""

import pytest
from mcp.server import MCPServer

from tests.support import raw
from tests.support.asgi import served


@pytest.mark.parametrize(("name", "refused"), [("evil.example.com", True), (None, False)])
async def test_the_servers_guard_against_dns_rebinding_stays_on(start_proxy, name, refused):
    """The one check of MCP's conformance suite that a rewritten `Host` fails."""
    async with served(MCPServer("guarded").streamable_http_app()) as url:
        statuses = []
        for base in (url, (await start_proxy(url)).url):
            sent = {"Content-Type": "application/json"} | (
                {"Host": name} if name else {"Origin": base}
            )
            response = await raw.fetch(base, "/mcp", method="POST", headers=sent, body=b"{}")
            statuses.append(response.status)
    assert (statuses[1], statuses[0] in (403, 421)) == (statuses[0], refused)
