"""The hosts that `--intercept` and `--tunnel` name, and which of them a request asks for.

A request's text is never dialled as it came. It is reduced to one spelling, that spelling is
matched, and the same spelling is dialled.
"""

import ipaddress
import re
from dataclasses import dataclass
from typing import NamedTuple, Self

from sse_chaos.server.settings import Settings, SetupError, Upstream

DEFAULT_PORTS = {"http": 80, "https": 443}

_AUTHORITY = re.compile(r"(\[[0-9a-fA-F:.]+\]|[^:\[\]]+)(?::([0-9]{1,5}))?")
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
# A resolver reads a name that ends in a number as an address: `127.1`, `0x7f000001`.
_ENDS_IN_NUMBER = re.compile(r"(?:.*\.)?(?:[0-9]+|0x[0-9a-f]*)")
_LONGEST_NAME = 253

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def address_of(host: str) -> Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def normal_host(text: str) -> str | None:
    """A name in lower case with no final dot, or an address with no brackets. None if neither."""
    if not text.isascii() or "%" in text:
        return None
    name = text.lower().removesuffix(".")
    if address := address_of(name[1:-1] if name.startswith("[") and name.endswith("]") else name):
        return str(address)
    valid = len(name) <= _LONGEST_NAME and _NAME.fullmatch(name)
    return name if valid and not _ENDS_IN_NUMBER.fullmatch(name) else None


class Endpoint(NamedTuple):
    """A host and a port, in their one spelling."""

    host: str
    port: int

    @classmethod
    def parse(cls, authority: str, default_port: int | None = None) -> Self | None:
        found = _AUTHORITY.fullmatch(authority)
        if found is None or (host := normal_host(found[1])) is None:
            return None
        port = int(found[2]) if found[2] else default_port
        return cls(host, port) if port and port <= 65535 else None

    def authority(self, scheme: str = "") -> str:
        """With no port if it is the scheme's own."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == DEFAULT_PORTS.get(scheme) else f"{host}:{self.port}"


def host_of(authority: str) -> str:
    """In its one spelling, or "" if it has none."""
    endpoint = Endpoint.parse(authority, 80)
    return endpoint.host if endpoint else ""


@dataclass(frozen=True)
class NamedHost:
    """One value of `--intercept` or `--tunnel`."""

    pattern: str  # a host, `*.` and a domain, or `*`
    port: int | None  # None: any
    intercepted: bool
    instead: Upstream | None = None  # is called in the host's place

    @classmethod
    def parse(cls, text: str, *, intercepted: bool) -> Self:
        """Raises SetupError."""
        flag = "--intercept" if intercepted else "--tunnel"
        if "@" in text:
            raise SetupError(f"{flag} cannot hold credentials; send them in a header")
        named, equals, url = text.strip().partition("=")
        found = _AUTHORITY.fullmatch(named)
        pattern = found and _pattern(found[1])
        port = int(found[2]) if found and found[2] else None
        if not pattern or port == 0 or (port or 0) > 65535:
            raise SetupError(
                f"bad {flag} {named!r}: give a host with no scheme or path, such as"
                " api.example.com, '*.example.com' or localhost:3000"
            )
        if intercepted and pattern == "*":
            raise SetupError("--intercept cannot be '*': name each host, or a domain as '*.DOMAIN'")
        if equals and not intercepted:
            raise SetupError(f"bad --tunnel {named!r}: only --intercept takes =URL")
        if equals and not url.lower().startswith(("http://", "https://")):
            raise SetupError(
                f"bad --intercept {named!r}: after = give a URL such as http://localhost:3000"
            )
        return cls(pattern, port, intercepted, Upstream.parse(url) if equals else None)

    def matches(self, endpoint: Endpoint) -> bool:
        wild = self.pattern.startswith("*")
        named = endpoint.host.endswith(self.pattern[1:]) if wild else endpoint.host == self.pattern
        return named and self.port in (None, endpoint.port)

    def upstream(self, endpoint: Endpoint, scheme: str) -> Upstream:
        return self.instead or Upstream(scheme, endpoint.authority(scheme))


def _pattern(text: str) -> str | None:
    if text == "*":
        return text
    domain = text.removeprefix("*.")
    try:
        host = normal_host(domain if domain.isascii() else domain.encode("idna").decode())
    except UnicodeError:
        return None
    if host is None or domain == text:
        return host
    return None if address_of(host) else f"*.{host}"


class NamedHosts:
    """All that the command line names. Where several match, the most exact one counts."""

    def __init__(self, settings: Settings) -> None:
        """Raises SetupError."""
        named = [
            *(NamedHost.parse(text, intercepted=True) for text in settings.intercept),
            *(NamedHost.parse(text, intercepted=False) for text in settings.tunnel),
        ]
        first: dict[tuple[str, int | None], NamedHost] = {}
        for host in named:
            if first.setdefault((host.pattern, host.port), host) != host:
                raise SetupError(f"--intercept and --tunnel name {host.pattern} in two ways")
            if host.pattern == "*" and settings.token is None and not is_loopback(settings.host):
                raise SetupError(
                    f"--tunnel '*' on {settings.host or 'every address'} would be an open proxy;"
                    " add --token, or listen on loopback"
                )
        self.all = sorted(
            first.values(),
            key=lambda host: (host.pattern.startswith("*"), -len(host.pattern), host.port is None),
        )

    def find(self, endpoint: Endpoint) -> NamedHost | None:
        return next((host for host in self.all if host.matches(endpoint)), None)


def is_loopback(host: str) -> bool:
    address = address_of(host)
    return address.is_loopback if address else host.lower() == "localhost"
