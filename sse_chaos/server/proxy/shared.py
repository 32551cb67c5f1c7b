"""What outlives a request."""

from typing import Protocol

from sse_chaos.server.capture.recording import Recorder
from sse_chaos.server.scopes.origins import Origins
from sse_chaos.server.scopes.registry import Scopes
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.settings import Settings
from sse_chaos.server.transport.certificates import Certificates
from sse_chaos.server.transport.source import Source
from sse_chaos.server.transport.upstream import Upstreams


class Shared(Protocol):
    """The running proxy, as its requests and its control calls see it."""

    url: str
    settings: Settings
    scopes: Scopes
    origins: Origins
    certificates: Certificates
    upstreams: Upstreams
    recorders: list[Recorder]

    def keep_open(self, source: Source, ms: float, scope: Scope) -> None:
        """Goes on reading a source whose answer has ended, for so long or until its scope ends."""
