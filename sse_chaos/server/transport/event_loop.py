"""The event loop that the proxy runs on: the fastest on which a reset is a reset."""

import asyncio
import socket
import sys
from typing import Any


class _Resettable(socket.socket):
    """Sends no FIN once it has been told to end with a reset.

    asyncio's loop for Windows shuts each socket down just before it closes it. That FIN would
    reach the client first, and turn every `reset` into an `abort`.
    """

    __slots__ = ()

    def shutdown(self, how: int, /) -> None:
        lingers = any(self.getsockopt(socket.SOL_SOCKET, socket.SO_LINGER, 8))
        if not lingers:  # only a reset sets this option
            super().shutdown(how)


def allow_reset(accepting: asyncio.Future[Any]) -> None:
    """Takes a finished `accept`. The loop makes the socket itself, so its class is changed."""
    if not accepting.cancelled() and accepting.exception() is None:
        accepted, _ = accepting.result()
        accepted.__class__ = _Resettable


def new_event_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":

        class Proactor(asyncio.IocpProactor):
            def accept(self, listener: socket.socket) -> asyncio.Future[Any]:
                accepting = super().accept(listener)
                accepting.add_done_callback(allow_reset)
                return accepting

        return asyncio.ProactorEventLoop(Proactor())
    try:
        import uvloop
    except ImportError:
        return asyncio.new_event_loop()
    return uvloop.new_event_loop()
