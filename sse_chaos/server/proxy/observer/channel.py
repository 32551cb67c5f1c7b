"""Serves the observer's script, and takes its reports.

They come over a WebSocket, which a test's routes and its wait for an idle network do not see, and
which takes none of the six connections that a browser allows to a host.
"""

import json
import time
from contextlib import suppress
from importlib import resources
from typing import Any

from wsproto.connection import Connection, ConnectionState, ConnectionType
from wsproto.events import CloseConnection, TextMessage
from wsproto.utilities import generate_accept_token

from sse_chaos.server.proxy.headers import wants_websocket
from sse_chaos.server.scopes.pages import OBSERVER, Pages
from sse_chaos.server.scopes.registry import Scopes
from sse_chaos.server.transport.messages import Headers, Incoming, Responder
from sse_chaos.server.transport.reply import Reply

_PARTS = ("clock", "look", "picture", "observer")
_LONGEST_MESSAGE = 8 << 20


def script(address: str) -> bytes:
    """The modules as one classic script, since only that runs before the page's own."""
    files = (resources.files(__package__) / f"{name}.js" for name in _PARTS)
    lines = (line for file in files for line in file.read_text("utf-8").splitlines())
    source = "\n".join(n.removeprefix("export ") for n in lines if not n.startswith("import "))
    return f'(() => {{\n"use strict";\n{source}\nobserve({json.dumps(address)});\n}})();\n'.encode()


async def serve(pages: Pages, scopes: Scopes, incoming: Incoming, responder: Responder) -> None:
    if wants_websocket(incoming):
        await _listen(pages, scopes, incoming, responder)
        await responder.end()
    else:
        source = script(f"{incoming.scheme}://{incoming.authority}{OBSERVER}")
        await Reply(source, "text/javascript; charset=utf-8").send(responder)


async def _listen(pages: Pages, scopes: Scopes, incoming: Incoming, responder: Responder) -> None:
    key = incoming.headers.get("Sec-WebSocket-Key", "").encode(errors="replace")
    accept = {"Sec-WebSocket-Accept": generate_accept_token(key).decode()}
    responder.start(101, Headers({"Connection": "Upgrade", "Upgrade": "websocket", **accept}))
    client, socket = responder.upgrade(), Connection(ConnectionType.SERVER)
    orders: list[dict[str, Any]] = []  # they go with the answer to the next tick
    page, text = pages.add(orders.append, scopes.budget, scopes.redaction), ""
    try:
        with suppress(ValueError):
            while data := await client.read():
                socket.receive_data(data)
                for event in socket.events():
                    if isinstance(event, CloseConnection):
                        return
                    if isinstance(event, TextMessage):
                        text += event.data
                        if len(text) > _LONGEST_MESSAGE:
                            page.cut = True
                            return
                        if event.message_finished:
                            pages.note(page, text)
                            text = ""
                while orders and socket.state is ConnectionState.OPEN:
                    client.write(socket.send(TextMessage(json.dumps(orders.pop(0)))))
                    await client.drain()
    finally:
        page.closed_at = time.monotonic()
