"""The proxy and its control API: all of the I/O, and the only part that knows the time."""

from sse_chaos.server.app import Proxy
from sse_chaos.server.settings import Limits, Settings, SetupError, Upstream

__all__ = ["Limits", "Proxy", "Settings", "SetupError", "Upstream"]
