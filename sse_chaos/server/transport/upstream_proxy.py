"""A company's HTTP proxy, through which `--upstream-proxy` reaches upstreams.

No message here quotes its URL or its answers, since either may hold the password.
"""

import asyncio
import base64
import re
import socket
import urllib.request
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote_to_bytes

from sse_chaos.server.errors import HttpError
from sse_chaos.server.settings import SetupError
from sse_chaos.server.transport.hosts import Endpoint, is_loopback

_URL = re.compile(r"(?:http://|(?!\w+://))(?:(.*)@)?([^@/]+)/?", re.IGNORECASE)
_STATUS = re.compile(rb"HTTP/1\.[01] ([0-9]{3})")
_MOST_ANSWER = 16 << 10


@dataclass(frozen=True)
class UpstreamProxy:
    """Where the proxy is, and the headers that log in to it."""

    endpoint: Endpoint
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, url: str | None) -> Self | None:
        """Raises SetupError."""
        if not url:
            return None
        found = _URL.fullmatch(url.strip())
        endpoint = found and Endpoint.parse(found[2], 80)
        if not found or not endpoint:
            raise SetupError(
                "bad --upstream-proxy: give http://HOST:PORT or http://USER:PASSWORD@HOST:PORT,"
                " which serves https upstreams too"
            )
        if found[1] is None:
            return cls(endpoint, {})
        login = unquote_to_bytes(found[1].encode(errors="surrogateescape"))
        encoded = base64.b64encode(login if b":" in login else login + b":").decode()
        return cls(endpoint, {"Proxy-Authorization": f"Basic {encoded}"})

    @property
    def name(self) -> str:
        return f"the --upstream-proxy {self.endpoint.authority()}"

    def serves(self, far: Endpoint) -> bool:
        """False for a host in NO_PROXY, and for this machine if the proxy is on another."""
        if is_loopback(far.host) and not is_loopback(self.endpoint.host):
            return False
        return not urllib.request.proxy_bypass_environment(far.authority())  # type: ignore[attr-defined]

    async def connect(self, sock: socket.socket, far: Endpoint) -> None:
        """Turns a connection to the proxy into one to `far`. Raises HttpError or OSError."""
        loop, authority = asyncio.get_running_loop(), far.authority()
        lines = [f"{k}: {v}\r\n" for k, v in {"Host": authority, **self.headers}.items()]
        await loop.sock_sendall(
            sock, f"CONNECT {authority} HTTP/1.1\r\n{''.join(lines)}\r\n".encode()
        )
        head = b""
        while not head.endswith((b"\n\r\n", b"\n\n")) and len(head) < _MOST_ANSWER:
            if not (byte := await loop.sock_recv(sock, 1)):  # any more may be the far host's
                break
            head += byte
        if (status := _STATUS.match(head)) is None or len(head) == _MOST_ANSWER:
            raise HttpError(502, "upstream_failed", f"{self.name} does not answer as an HTTP proxy")
        if not status[1].startswith(b"2"):
            raise self.refusal(int(status[1]), far)

    def refusal(self, status: int, far: Endpoint) -> HttpError:
        if status not in (401, 407):
            cause = f"answered {status} when asked for {far.authority()}"
        elif self.headers:
            cause = "did not accept its user and password, which are sent as Basic authentication"
        else:
            cause = "needs a login; put USER:PASSWORD@ before the host in its URL"
        return HttpError(502, "upstream_failed", f"{self.name} {cause}")
