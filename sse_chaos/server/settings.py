"""What a proxy is started with."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from sse_chaos.core.framing import MAX_RECORD
from sse_chaos.core.profile import Profile, ProfileLimits
from sse_chaos.core.stream.stream import MAX_HELD

MIB = 1 << 20
LEAST_MEMORY = 192 * MIB
# Half is for Python with all of the proxy's libraries. The other half is for the one step of work
# that runs at a time, whose largest need is to parse one JSON value.
_SET_ASIDE = 128 * MIB


class SetupError(Exception):
    """The proxy cannot start as asked. The message is one line, for the user."""


@dataclass(frozen=True)
class Upstream:
    scheme: str
    authority: str
    base_path: str = ""  # goes before the request's path
    prefix: str = ""  # of the paths that it serves
    mounted: bool = False  # the prefix is taken off the path

    @classmethod
    def parse(cls, text: str) -> "Upstream":
        """From `URL` or `PREFIX=URL`."""
        prefix, _, url = text.partition("=") if text.startswith("/") else ("", "", text)
        if "@" in url:
            raise SetupError("an upstream's URL cannot hold credentials; send them in a header")
        try:
            parts = urlsplit(url.strip())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            authority = parts.netloc.encode("idna").decode()
        except ValueError as error:
            raise SetupError(f"bad upstream {text!r}: {error}") from None
        if not valid or re.search(r"[\s\x00-\x1f]", parts.netloc + parts.path):
            raise SetupError(
                f"bad upstream {text!r}: give a URL such as http://localhost:3000, or /PREFIX=URL"
            )
        if parts.query or parts.fragment:
            raise SetupError("an upstream's URL cannot have a query or a fragment")
        return cls(parts.scheme, authority, parts.path.rstrip("/"), prefix.rstrip("/"))

    @classmethod
    def parse_mount(cls, text: str) -> "Upstream":
        """From `PREFIX=URL`."""
        if not re.match(r"/+[^/=][^=]*=", text):
            raise SetupError("--mount takes /PREFIX=URL, such as /models=http://localhost:4000")
        return replace(cls.parse(text), mounted=True)

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.authority}{self.base_path}"

    def serves(self, path: str) -> bool:
        """`/api` serves `/api` and `/api/x`, but not `/apix`."""
        return not self.prefix or path == self.prefix or path.startswith(self.prefix + "/")


@dataclass(frozen=True)
class Limits:
    """The first four are the `--max-*` flags. The rest are fixed, and only tests lower them."""

    memory: int = 512 * MIB
    log: int = 10_000  # entries that a scope keeps
    kept: int = MIB  # bytes kept of each side of a stream
    scope_idle: int = 3600  # seconds
    requests: int = 10_000  # that a scope keeps
    record: int = MAX_RECORD
    read_ahead: int = 4 * MIB  # for one stream, as are the next two
    held: int = MAX_HELD
    history: int = MAX_HELD
    profile: ProfileLimits = ProfileLimits()  # noqa: RUF009 (it is a tuple)

    @property
    def budget(self) -> int:
        """The bytes that input may take up. A quarter is left for what the allocator wastes."""
        return (self.memory - _SET_ASIDE) * 3 // 4


@dataclass(frozen=True)
class Settings:
    upstreams: tuple[Upstream, ...] = ()
    profile: Profile = field(default_factory=Profile)
    seed: int | None = None  # beats the start-up profile's
    host: str = "127.0.0.1"
    port: int = 8080
    control_port: int | None = None
    token: str | None = None
    allow_origins: tuple[str, ...] = ()
    allow_hosts: tuple[str, ...] = ()
    preserve_host: bool = False
    ca_file: Path | None = None
    insecure: bool = False
    upstream_proxy: str | None = field(default=None, repr=False)  # a URL, perhaps with a password
    fixtures: Path | None = None
    record: Path | None = None
    record_har: Path | None = None
    log_file: Path | None = None
    quiet: bool = False  # the command shows warnings, but no log entries
    redact: tuple[str, ...] = ()  # more names of headers and query keys that hold secrets
    settle_ms: int | None = None  # for profiles that do not say
    scope_ports: range | None = None  # None: any free port
    http2: bool = True
    ca_dir: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    intercept: tuple[str, ...] = ()  # each as HOST[:PORT][=URL]
    tunnel: tuple[str, ...] = ()  # each as HOST[:PORT]
    anonymous: bool = False
    demo: bool = False  # the upstream is the demo app
    limits: Limits = Limits()
