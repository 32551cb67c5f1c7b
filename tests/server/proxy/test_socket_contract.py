"""What holds for every stream fault on a WebSocket, in each direction."""

import asyncio
from contextlib import suppress

import pytest

from sse_chaos.core.faults import FAULTS
from sse_chaos.core.profile import ProfileError
from sse_chaos.core.rules.rule import StreamRule
from sse_chaos.profiles import parse_profile
from tests.server.proxy.test_contract import EXAMPLES
from tests.support import raw
from tests.support.driver import until
from tests.support.offline import cut
from tests.support.sockets import BINARY, CLOSE, CONT, PING, SOCKET, Deflater, open_pair

CASES = {name: EXAMPLES[name] for name, rule in FAULTS.items() if issubclass(rule, StreamRule)}
CASES |= {
    "reframe": {"padTo": 100},
    "close, code": {"code": 4001, "reason": "gone"},
    "stall": {"ms": 3, "holdPings": True},
}
REFUSED = {("error", "up")}
ONLY_TIMING = {"delay", "split", "coalesce", "stall"}
OTHER = [(BINARY, bytes(range(240, 256))), '{"type":"other","text":"é"}'.encode()]
MESSAGES = [each for n in range(8) for each in (b'{"type":"token","n":%d}' % n, OTHER[n % 2])]
BYE = (CLOSE, (4000).to_bytes(2))

every_case = pytest.mark.parametrize(
    ("case", "direction"),
    [(case, way) for case in CASES for way in ("down", "up") if (case, way) not in REFUSED],
)


def rule_of(case, direction, **keys):
    aim = {**SOCKET, "direction": direction, "urlPattern": "/chosen", "eventType": "token"}
    return {"fault": case.partition(",")[0], "probability": 0.6, **aim, **CASES[case], **keys}


def plainly(sender):
    pairs = [each if isinstance(each, tuple) else (None, each) for each in MESSAGES]
    return [sender.frame(data, *[opcode] * bool(opcode)) for opcode, data in pairs]


def awkwardly(sender):
    """Compressed, in fragments with pings between them, and cut anywhere."""
    deflate, wire = Deflater(), b""
    for each in MESSAGES:
        *opcode, data = each if isinstance(each, tuple) else (each,)
        data = deflate(data)
        wire += sender.frame(data[:3], *opcode, fin=False, compressed=True)
        wire += sender.frame("?", PING) + sender.frame(data[3:], CONT)
    return cut(wire, range(0, len(wire), 23))


@pytest.fixture
async def proxy(upstream, start_proxy):
    return await start_proxy(upstream.url, settle_ms=0)


@pytest.fixture
def trial(proxy, upstream, direction):
    """Three sockets in a fresh scope: what the receiver got each time, and the log."""

    async def one(target, travel, scheme):
        pair = await open_pair(raw.over(scheme, proxy.url), upstream, target, deflate=True)
        sender, receiver = pair.going(direction)

        async def send():
            with suppress(ConnectionError):
                for piece in [*travel(sender), sender.goodbye(4000)]:
                    await sender.send(piece)
                    await asyncio.sleep(0)

        sending = asyncio.create_task(send())
        heard = await receiver.hear_out()
        await sending
        pair.close()
        await until(lambda: all_ended(proxy))
        return [each for each in heard if each[:1] != (PING,)]

    async def run(profile, target="/chosen", travel=plainly, scheme="http"):
        await proxy.ok("POST", "/reset")
        await proxy.ok("PUT", "/profile", profile)
        got = [await one(target, travel, scheme) for _ in range(3)]
        return got, [entry | {"timestamp": 0} for entry in await proxy.log()]

    return run


async def all_ended(proxy):
    return not await proxy.requests(open="true", bothWays="true")


@every_case
async def test_a_seed_gives_the_same_however_the_messages_travel(trial, case, direction):
    profile = {"seed": 1, "rules": [rule_of(case, direction)]}
    first = await trial(profile)
    assert await trial(profile, travel=awkwardly, scheme="https") == first
    assert await trial(profile | {"seed": 2}) != first


@every_case
async def test_every_firing_is_logged_and_its_frozen_profile_does_the_same(
    trial, proxy, case, direction
):
    got, log = await trial({"seed": 1, "rules": [rule_of(case, direction)]})
    [report] = (await proxy.ok("GET", "/profile"))["rules"]
    assert report["matched"] >= report["fired"] == sum(entry["applied"] for entry in log) > 0
    end = ".up" * (direction == "up")
    changed = {f"{n}{end}" for n, heard in enumerate(got, 1) if heard != [*MESSAGES, BYE]}
    logged = {entry["detail"]["connectionId"] for entry in log}
    assert changed == (set() if case in ONLY_TIMING else logged)

    frozen = (await proxy.ok("GET", "/frozen")).decode()
    assert "probability" not in frozen
    got_again, log_again = await trial(frozen.replace("seed: 1\n", "seed: 2\n"))
    assert (got_again, len(log_again)) == (got, len(log))


@every_case
async def test_what_it_does_not_select_passes_untouched(trial, case, direction):
    chosen = rule_of(case, direction, probability=1)
    other_way = chosen | {"direction": "up" if direction == "down" else "down"}
    for_http = {"fault": chosen["fault"], **EXAMPLES[chosen["fault"]]}
    rules = [chosen | {"urlPattern": "/other"}, for_http, *[other_way] * (case != "error")]
    got, log = await trial({"rules": rules})
    assert got == [[*MESSAGES, BYE]] * 3
    assert not any(entry["applied"] for entry in log)


@every_case
async def test_its_limit_holds(trial, case, direction):
    _, log = await trial({"rules": [rule_of(case, direction, probability=1, limit=2)]})
    assert [entry["applied"] for entry in log] == [True, True]


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ({"fault": "error", "direction": "up"}, "only a server reports errors"),
        ({"fault": "compress"}, "no body to compress"),
        ({"fault": "cut", "afterBytes": 5}, "use close or truncate"),
        ({"fault": "reframe", "newline": "crlf"}, "takes only 'padTo'"),
        ({"fault": "truncate", "end": "none"}, "no message can follow half of one"),
        ({"fault": "close", "end": "goaway"}, "has no GOAWAY"),
        ({"fault": "close", "code": 1006}, "use 'end: abort'"),
        ({"fault": "close", "code": 2000}, "is reserved"),
        ({"fault": "close", "code": 4000, "end": "reset"}, "needs 'end: clean'"),
        ({"fault": "close", "reason": "é" * 62}, "only 123 bytes"),
        ({"fault": "close", "direction": "up", "keepUpstreamMs": 1}, "no 'keepUpstreamMs'"),
        ({"fault": "inject", "send": {"data": "a", "id": "1"}}, "no 'id' or 'retry'"),
        ({"fault": "refuse", "direction": "up"}, "acts on the handshake"),
        ({"fault": "drop", "direction": "up", "transport": None}, "needs 'transport: websocket'"),
        ({"fault": "close", "code": 4000, "transport": None}, "needs 'transport: websocket'"),
        ({"fault": "stall", "holdPings": True, "transport": None}, "needs 'transport: websocket'"),
    ],
)
def test_what_has_no_meaning_on_a_socket_is_refused_with_the_reason(rule, reason):
    with pytest.raises(ProfileError, match=reason):
        parse_profile({"rules": [SOCKET | rule]})
