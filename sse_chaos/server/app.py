"""A running proxy: its listening sockets, and the start and end of all that they use."""

import asyncio
from collections.abc import Coroutine
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Self

from sse_chaos.core.rules.selectors import Request
from sse_chaos.server import control
from sse_chaos.server.capture.recording import open_recorders
from sse_chaos.server.errors import HttpError
from sse_chaos.server.proxy.forward_mode import ForwardProxy
from sse_chaos.server.proxy.handler import RequestHandler
from sse_chaos.server.proxy.hunted import HuntedHandler
from sse_chaos.server.scopes.log import Entry
from sse_chaos.server.scopes.log_file import LogFile
from sse_chaos.server.scopes.origins import Origins
from sse_chaos.server.scopes.registry import Scopes
from sse_chaos.server.scopes.scope import Listener, Scope
from sse_chaos.server.scopes.tags import ROOT, read_tags
from sse_chaos.server.settings import Settings
from sse_chaos.server.transport.certificates import Certificates
from sse_chaos.server.transport.hosts import NamedHosts
from sse_chaos.server.transport.messages import Handler, Incoming, Responder
from sse_chaos.server.transport.site import Site
from sse_chaos.server.transport.source import Source
from sse_chaos.server.transport.upstream import Upstreams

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
        self._forward = ForwardProxy(settings, named, self.scopes, self._route)
        self._site = Site(self.handle, settings, self.certificates, self.scopes.budget)
        self.origins = Origins(self._site)
        self._tasks: set[asyncio.Task[object]] = set()

    async def __aenter__(self) -> Self:
        settings, budget = self.settings, self.scopes.budget
        async with AsyncExitStack() as stack:
            if settings.log_file is not None:
                self._listeners.append(stack.enter_context(closing(LogFile(settings.log_file))).add)
            self.upstreams = stack.enter_context(closing(Upstreams(settings, budget)))
            self.recorders = open_recorders(settings, budget)
            for recorder in self.recorders:
                stack.callback(recorder.close)
            stack.push_async_callback(self._stop_tasks)
            stack.push_async_callback(self.origins.close)
            self.url = self.control_url = await self._listen(stack, self.handle, settings.port)
            if settings.control_port is not None:
                steer = partial(self._route, at_control_port=True)
                self.control_url = await self._listen(stack, steer, settings.control_port)
            self._start_task(self._sweep())
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def handle(self, incoming: Incoming, responder: Responder) -> None:
        forward = self._forward
        await (forward.handle if forward.takes(incoming) else self._route)(incoming, responder)

    def keep_open(self, source: Source, ms: float, scope: Scope) -> None:
        waiting = self._start_task(scope.wait_until(lambda: False, ms))
        waiting.add_done_callback(lambda _: source.close())
        source.resume()

    async def _route(
        self, incoming: Incoming, responder: Responder, *, at_control_port: bool = False
    ) -> None:
        tagged = read_tags(incoming)
        if incoming.refusal:
            shown = Request(incoming.method, tagged.target, incoming.authority)
            self.scopes.list_refused(incoming, shown, incoming.refusal)
            raise incoming.refusal
        # A host that forward mode names keeps its own `/__chaos` paths.
        is_control = incoming.upstream is None and f"{tagged.path}/".startswith(f"{ROOT}/")
        if at_control_port or (is_control and self.settings.control_port is None):
            await control.answer(self, incoming, responder, tagged)
        elif is_control:
            raise HttpError(404, "not_found", "the control API is on the --control-port")
        else:
            handler = HuntedHandler if self.scopes.overlay else RequestHandler
            await handler(self, incoming, responder, tagged).run()

    def _tell(self, scope_id: str, entry: Entry) -> None:
        for listener in self._listeners:
            listener(scope_id, entry)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(min(_SWEEP_SECONDS, self.settings.limits.scope_idle / 4))
            self.scopes.forget_idle()

    async def _listen(self, stack: AsyncExitStack, handler: Handler, number: int) -> str:
        port = await replace(self._site, handler=handler).listen(number)
        stack.push_async_callback(port.close)
        return port.url

    def _start_task(self, work: Coroutine[object, object, object]) -> asyncio.Task[object]:
        """It runs until the proxy stops, at the latest."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _stop_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
