import pytest

from tests.support import raw


@pytest.fixture
async def proxy(upstream, start_proxy):
    """With no wait before a failure, which only browsers need."""
    return await start_proxy(upstream.url, settle_ms=0)


@pytest.fixture(params=raw.SCHEMES)
def url(request, proxy):
    """The proxy's one port, in each protocol."""
    return raw.over(request.param, proxy.url)


@pytest.fixture(params=["http", "https"])
def http1_url(request, proxy):
    return raw.over(request.param, proxy.url)


@pytest.fixture
async def http2(proxy):
    """One HTTP/2 connection to the proxy."""
    client = await raw.connect_http2(raw.over("h2", proxy.url))
    yield client
    client.wire.close()
