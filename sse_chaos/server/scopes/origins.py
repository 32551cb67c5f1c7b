"""Ports that each belong to one scope, so that its requests need no tag."""

import asyncio
from collections import deque
from dataclasses import replace

from sse_chaos.server.errors import HttpError
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.settings import SetupError
from sse_chaos.server.transport.messages import Incoming, Responder
from sse_chaos.server.transport.site import Port, PortInUseError, Site


class Origins:
    """Opens a scope's port when it is first asked for, and closes it with the scope."""

    def __init__(self, site: Site) -> None:
        self._site = site
        # Taken in turn, so that a finished test's late request does not reach the next test.
        self._turns = deque(site.settings.scope_ports or [0])
        self._ports: dict[Scope, Port] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._opening = asyncio.Lock()

    async def port_of(self, scope: Scope) -> Port:
        # A port that is opened for a caller who has left must still be closed with its scope.
        return await asyncio.shield(self._port_of(scope))

    async def close(self) -> None:
        async with self._opening:
            for scope in [*self._ports]:
                self._release(scope)
        await asyncio.gather(*self._closing)

    async def _port_of(self, scope: Scope) -> Port:
        async with self._opening:
            if scope not in self._ports:
                self._ports[scope] = await self._open(scope.id)
                scope.on_close.append(self._release)
            if scope.closed:
                self._release(scope)
                raise HttpError(404, "unknown_scope", f"scope {scope.id!r} has just been reset")
            return self._ports[scope]

    async def _open(self, scope_id: str) -> Port:
        async def handle(incoming: Incoming, responder: Responder) -> None:
            incoming.scope_id = scope_id
            await self._site.handler(incoming, responder)

        taken = {port.number for port in self._ports.values()}
        for _ in range(len(self._turns)):
            number = self._turns[0]
            self._turns.rotate(-1)
            try:
                if number not in taken:
                    return await replace(self._site, handler=handle).listen(number)
            except PortInUseError:
                continue
            except SetupError as error:
                raise HttpError(503, "cannot_listen", str(error)) from None
        numbers = self._site.settings.scope_ports
        which = f"of --scope-ports {numbers[0]}-{numbers[-1]}" if numbers else "of this machine"
        raise HttpError(
            429,
            "no_free_port",
            f"every port {which} is in use; reset each scope when its test ends, or give"
            " --scope-ports a wider range",
        )

    def _release(self, scope: Scope) -> None:
        if (port := self._ports.pop(scope, None)) is not None:
            closing = asyncio.create_task(port.close())
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)
