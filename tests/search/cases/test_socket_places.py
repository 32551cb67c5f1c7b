"""What a hunt learns of a WebSocket, and the faults that it plans there."""

import pytest

from sse_chaos.profiles import parse_profile
from sse_chaos.search.cases.plan import Selection, plan
from sse_chaos.search.cases.streams import learn
from sse_chaos.search.observations import Outcome, Trial
from sse_chaos.server.scopes.overlay import Overlay
from tests.support import raw
from tests.support.sockets import SOCKET, UPGRADE, client_end

ANSWER = ["start", *["word"] * 12, "update"]


@pytest.fixture
async def run(start_proxy):
    """Reads an SSE stream and then a socket at one path, and gives the trial and the messages."""
    proxy = await start_proxy(settle_ms=0)

    async def trial(names, path="/ws", rules=()):
        overlay = Overlay(parse_profile({"rules": list(rules)}), 0)
        proxy.inside.scopes.start_over(overlay)
        events = [{"data": {"type": name}} for name in names]
        await proxy.put(fixtures=[{**SOCKET, "events": events}, {"events": [{"data": "a"}]}])
        await proxy.fetch(path)
        client = await client_end(await raw.send(proxy.url, path, headers=UPGRADE))
        heard = await client.hear_out()
        client.close()
        return Trial(Outcome(0, b"", b"", 0), True, overlay.firings, overlay.requests, []), heard

    return trial


async def test_a_socket_is_cut_near_the_end_of_its_answer(run):
    _, socket = learn((await run(ANSWER))[0])
    assert (socket.title, socket.attempt) == ("WebSocket /ws", 1)
    cases = {case.name: case for case in plan([socket], Selection())}
    assert not {"429", "truncate", "split", "error"} & {case.fault for case in cases.values()}
    for case in cases.values():
        assert all(
            rule.socket_direction for rule in parse_profile({"rules": case.rules}).rules.values()
        )
    _, heard = await run(ANSWER, rules=cases["end near the end of word"].rules)
    assert (len(heard) - 1, heard[-1][1]) == (9, (1001).to_bytes(2))


@pytest.mark.parametrize(
    ("path", "names"),
    [("/", ["connected"]), ("/ws", ["hot", "hash", "ok"]), ("/_next/webpack-hmr", ANSWER)],
)
async def test_a_dev_servers_reload_socket_is_left_alone(run, path, names):
    assert [stream.is_socket for stream in learn((await run(names, path))[0])] == [False]
