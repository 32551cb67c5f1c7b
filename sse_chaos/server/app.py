"""A running proxy: its listening sockets, and the start and end of all that they use."""

import asyncio
from contextlib import AsyncExitStack
from typing import Self

from sse_chaos.server.control import Control
from sse_chaos.server.control.call import Services
from sse_chaos.server.proxy.forward_mode import ForwardProxy
from sse_chaos.server.proxy.handler import RequestHandler
from sse_chaos.server.proxy.hunted import HuntedHandler
from sse_chaos.server.proxy.refusal import refuse
from sse_chaos.server.proxy.shared import Shared
from sse_chaos.server.scopes.log import Entry
from sse_chaos.server.scopes.log_file import LogFile
from sse_chaos.server.scopes.origins import Origins
from sse_chaos.server.scopes.registry import Scopes
from sse_chaos.server.scopes.scope import Listener
from sse_chaos.server.scopes.tags import ROOT, read_tags
from sse_chaos.server.settings import Settings
from sse_chaos.server.transport.certificates import Certificates
from sse_chaos.server.transport.hosts import NamedHosts
from sse_chaos.server.transport.listener import Listeners
from sse_chaos.server.transport.messages import Handler, Incoming, Responder

_SWEEP_SECONDS = 60


class Proxy:
    """`async with Proxy(settings) as proxy` serves at `proxy.url` until the block ends."""

    url: str
    control_url: str  # where `/__chaos` is

    def __init__(self, settings: Settings, listener: Listener | None = None) -> None:
        self.settings = settings
        self.scopes = Scopes(settings, self._tell)
        self._listeners = [listener] if listener else []
        named = NamedHosts(settings)
        self.certificates = Certificates(settings, named)
        self._forward = ForwardProxy(settings, named, self.scopes, self._pass_on)
        self._ports = Listeners(settings, self.certificates, self.scopes.budget)
        self._origins = Origins(settings.scope_ports, self._ports.open, self.handle)
        self._control = Control(
            Services(settings, self.scopes, self._origins, self.certificates, lambda: self.url)
        )
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        settings = self.settings
        async with AsyncExitStack() as stack:
            if settings.log_file is not None:
                log_file = LogFile(settings.log_file)
                stack.callback(log_file.close)
                self._listeners.append(log_file.add)
            self._shared = await stack.enter_async_context(Shared.opened(settings, self.scopes))
            stack.push_async_callback(self._origins.close)
            self.url = self.control_url = await self._listen(stack, self.handle, settings.port)
            if settings.control_port is not None:
                self.control_url = await self._listen(stack, self._steer, settings.control_port)
            stack.callback(asyncio.create_task(self._sweep()).cancel)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def handle(self, incoming: Incoming, responder: Responder) -> None:
        if self._forward.takes(incoming):
            await self._forward.handle(incoming, responder)
            return
        if incoming.refusal:
            await refuse(self.scopes, incoming.refusal, incoming, responder)
            return
        tagged = read_tags(incoming)
        path = tagged.target.partition("?")[0]
        if path != ROOT and not path.startswith(ROOT + "/"):
            await self._pass_on(incoming, responder)
        elif self.settings.control_port is not None:
            await self._control.elsewhere(responder)
        else:
            await self._control.handle(incoming, responder, tagged)

    async def _pass_on(self, incoming: Incoming, responder: Responder) -> None:
        """For a host that forward mode names, whose `/__chaos` paths are its own."""
        if incoming.refusal:
            await refuse(self.scopes, incoming.refusal, incoming, responder)
        else:
            handler = HuntedHandler if self.scopes.pages else RequestHandler
            await handler(self._shared, incoming, responder, read_tags(incoming)).run()

    async def _steer(self, incoming: Incoming, responder: Responder) -> None:
        if incoming.refusal:
            await refuse(self.scopes, incoming.refusal, incoming, responder)
        else:
            await self._control.handle(incoming, responder, read_tags(incoming))

    def _tell(self, scope_id: str, entry: Entry) -> None:
        for listener in self._listeners:
            listener(scope_id, entry)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(min(_SWEEP_SECONDS, self.settings.limits.scope_idle / 4))
            self.scopes.forget_idle()

    async def _listen(self, stack: AsyncExitStack, handler: Handler, number: int) -> str:
        port = await self._ports.open(number, handler)
        stack.push_async_callback(port.close)
        return port.url
