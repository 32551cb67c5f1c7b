"""An intercepted request and its answer keep the site's own names."""

import pytest

from tests.support.upstream import whole


@pytest.mark.parametrize("stand_in", [False, True], ids=["its real host", "a URL in its place"])
async def test_host_cookies_origin_and_location_stay_as_they_are(start_proxy, upstream, stand_in):
    host = "app.test" if stand_in else f"127.0.0.1:{upstream.port}"
    flag = f"{host}={upstream.url}" if stand_in else host
    proxy = await start_proxy(upstream.url, intercept=(flag,), anonymous=True)
    given = {"Location": f"{upstream.url}/next", "Set-Cookie": "a=1; Domain=app.test"}
    upstream.reply = whole(b"", *map(": ".join, given.items()), status="302 Found")
    sent = {"Host": host, "Cookie": "a=0", "Origin": f"http://{host}"}
    response = await proxy.fetch(f"http://{host}/a%2F?b", headers=sent)
    [visit] = upstream.seen
    assert (visit.target, dict(visit.headers)) == ("/a%2F?b", sent)
    assert dict(response.headers) == given | {"Content-Length": "0"}
