"""The headers that an upstream would get, for names that need not resolve."""

from sse_chaos.server import Upstream
from sse_chaos.server.proxy.headers import for_upstream
from sse_chaos.server.transport.messages import Headers, Incoming


def sent_to(upstream, url, preserve_host=False, **given):
    scheme, _, host = url.partition("://")
    headers = Headers({"Host": host} | {k.replace("_", "-"): v for k, v in given.items()})
    request = Incoming("GET", scheme, host, "/", headers, None, "127.0.0.1")
    return dict(for_upstream(request, Upstream.parse(upstream), preserve_host=preserve_host))
