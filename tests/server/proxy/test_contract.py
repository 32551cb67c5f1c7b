"""What holds for every fault, in each protocol. A new fault needs a line in EXAMPLES."""

import asyncio
import gzip

import pytest

from sse_chaos.core.faults import FAULTS
from sse_chaos.core.rules.rule import RequestRule
from tests.support import raw
from tests.support.frames import FRAMES, decoded, frame
from tests.support.offline import cut
from tests.support.upstream import LAST_CHUNK, head

EXAMPLES = {
    "drop": {},
    "delay": {"delayMs": 2, "jitterMs": 2},
    "split": {"at": "random", "gapMs": 1},
    "truncate": {"at": "random", "end": "abort"},
    "close": {"end": "reset"},
    "stall": {"ms": 3, "heartbeatMs": 2},
    "corrupt": {},
    "duplicate": {},
    "reorder": {"by": 2},
    "coalesce": {},
    "inject": {"send": [{"event": "extra", "data": "extra"}]},
    "error": {},
    "reframe": {"newline": "crlf", "padTo": 120},
    "replay": {},
    "respond": {"status": 503},
    "hang": {"ms": 1},
    "refuse": {},
    "headers": {"responseHeaders": {"X-Chaos": "yes"}},
    "cut": {"name": "cut", "afterBytes": 70},
    "compress": {},
}
# Options that make another kind of failure. `idleMs` needs a silence, and has its own test.
VARIANTS = {
    "close, disconnect": {"end": "disconnect"},
    "close, goaway": {"end": "goaway"},
    "close, keepUpstreamMs": {"end": "abort", "keepUpstreamMs": 60_000},
}
ONLY_TIMING = {"delay", "split", "coalesce", "hang"}
OTHER = "event: other\ndata: é\n\n".encode()
STREAM = OTHER + b"".join(b'event: token\ndata: {"n":%d}\n\n' % n + OTHER for n in range(8))
OTHER_FRAME = frame("other", "é".encode())
# What the upstream sends in place of each, in the scheme `frames`: AWS's, on plain HTTP.
IN_FRAMES = {
    OTHER: OTHER_FRAME,
    OTHER * 3: OTHER_FRAME * 3,
    STREAM: OTHER_FRAME + b"".join(frame("token", {"n": n}) + OTHER_FRAME for n in range(8)),
}

every_fault = pytest.mark.parametrize("fault", [*FAULTS, *VARIANTS])


def rule_of(case, **keys):
    fault = case.partition(",")[0]
    on_requests = issubclass(FAULTS[fault], RequestRule)
    selector = {"urlPattern": "/chosen"} | ({} if on_requests else {"eventType": "token"})
    return {"fault": fault, "probability": 0.6, **selector, **(EXAMPLES | VARIANTS)[case], **keys}


def seen_in(response):
    """gzip's own bytes depend on the chunking, so they are inflated."""
    encoding = response.headers.get("Content-Encoding")
    body = gzip.decompress(response.body) if encoding else response.body
    return response.status, response.headers.get("X-Chaos", encoding), body, response.ending


def as_text(frames):
    """The stream that these frames stand for, if they are unchanged. No checksum may be wrong."""
    decoded(frames)
    return next((text for text, sent in IN_FRAMES.items() if sent == frames), frames)


@pytest.fixture
async def proxy(upstream, start_proxy):
    return await start_proxy(upstream.url, settle_ms=0)


@pytest.fixture(params=["http", "https", "h2", "frames"])
def scheme(request):
    return request.param


@pytest.fixture
def trial(proxy, upstream, scheme):
    """Four requests in a fresh scope: what the client got each time, and the log.

    With `stream=None`, the upstream goes silent for good after its head.
    """

    async def run(profile, stream=STREAM, cuts=(), target="/chosen", scheme=scheme):
        framed = scheme == "frames"

        async def reply(visit):
            visit.write(head(FRAMES) if framed else head())
            if stream is None:
                await visit.closed_by_proxy()
                return
            for piece in cut(IN_FRAMES[stream] if framed else stream, cuts):
                visit.send(piece)
                await asyncio.sleep(0)
            visit.write(LAST_CHUNK)

        upstream.reply = reply
        await proxy.ok("POST", "/reset")
        await proxy.ok("PUT", "/profile", profile)
        url = proxy.url if framed else raw.over(scheme, proxy.url)
        got = [seen_in(await raw.fetch(url, target)) for _ in range(4)]
        if framed:
            got = [(s, h, as_text(body) if s == 200 else body, e) for s, h, body, e in got]
        return got, [entry | {"timestamp": 0} for entry in await proxy.log()]

    return run


def test_every_fault_has_an_example():
    assert EXAMPLES.keys() == FAULTS.keys()


@every_fault
async def test_a_seed_gives_the_same_whatever_the_chunking_and_another_seed_does_not(trial, fault):
    profile = {"seed": 1, "rules": [rule_of(fault)]}
    first = await trial(profile)
    assert await trial(profile, cuts=range(0, len(STREAM), 5)) == first
    assert [await trial(profile | {"seed": seed}) for seed in (2, 3)] != [first, first]


@every_fault
@pytest.mark.parametrize("scheme", ["https", "h2", "h2c"])
async def test_a_seed_gives_the_same_as_on_plain_http(trial, fault, scheme):
    profile = {"seed": 1, "rules": [rule_of(fault)]}
    (got, log), (plain, plain_log) = await trial(profile), await trial(profile, scheme="http")
    if scheme != "https" and fault != "close, goaway":  # it has one way to fail a stream
        plain = [(s, h, b, e.replace("abort", "reset")) for s, h, b, e in plain]
    for entry in log + plain_log:
        entry["detail"].pop("protocol", None)
    assert (got, log) == (plain, plain_log)


@pytest.mark.parametrize("end", ["abort", "reset", "disconnect", "goaway"])
async def test_each_failure_comes_after_the_same_bytes_in_each_protocol(trial, end):
    rules = [{"fault": "close", "onNth": 1, "end": end}]
    got, _ = await trial({"rules": rules})
    assert {(body, ending == "clean") for *_, body, ending in got} == {(OTHER, False)}


@every_fault
async def test_every_firing_is_logged_and_no_change_goes_unlogged(trial, proxy, fault):
    got, log = await trial({"seed": 1, "rules": [rule_of(fault)]})
    [report] = (await proxy.ok("GET", "/profile"))["rules"]
    assert report["matched"] >= report["fired"] == sum(entry["applied"] for entry in log) > 0
    assert {entry["type"].partition(":")[2] for entry in log} == {rule_of(fault)["fault"]}
    changed = {str(n) for n, seen in enumerate(got, 1) if seen != (200, None, STREAM, "clean")}
    logged = {entry["detail"]["connectionId"] for entry in log}
    assert changed == (set() if fault in ONLY_TIMING else logged)


@every_fault
async def test_what_it_does_not_select_passes_untouched(trial, fault):
    profile = {"rules": [rule_of(fault, probability=1)]}
    assert await trial(profile, target="/other") == ([(200, None, STREAM, "clean")] * 4, [])
    if "eventType" in profile["rules"][0]:
        got, log = await trial(profile, OTHER * 3)
        assert got == [(200, None, OTHER * 3, "clean")] * 4
        assert not any(entry["applied"] for entry in log)


@every_fault
async def test_its_limit_holds(trial, fault):
    _, log = await trial({"rules": [rule_of(fault, probability=1, limit=2)]})
    assert [entry["applied"] for entry in log] == [True, True]


@every_fault
async def test_its_frozen_profile_does_the_same_under_another_seed(trial, proxy, fault):
    got, log = await trial({"seed": 1, "rules": [rule_of(fault)]})
    frozen = (await proxy.ok("GET", "/frozen")).decode()
    assert "probability" not in frozen
    got_again, log_again = await trial(frozen.replace("seed: 1\n", "seed: 2\n"))
    assert (got_again, len(log_again)) == (got, len(log))


async def test_the_same_holds_for_a_close_after_a_silence(trial, proxy):
    """A longer wait ends the streams that the rule spares, and it always comes second."""
    rule = {"name": "idle", "fault": "close", "idleMs": 1, "end": "reset", "probability": 0.6}
    last = {"name": "spared", "fault": "close", "idleMs": 2}

    async def run(seed=1, **keys):
        return await trial({"seed": seed, "rules": [rule | keys, last]}, None)

    got, log = await run()
    frozen = (await proxy.ok("GET", "/frozen")).decode()
    assert {entry["rule"] for entry in log if entry["applied"]} == {"idle", "spared"}
    assert got == [(200, None, b"", entry["detail"]["end"]) for entry in log]
    assert await run() == (got, log)
    assert [await run(seed) for seed in (2, 3)] != [(got, log)] * 2
    assert "probability" not in frozen
    assert (await trial(frozen.replace("seed: 1\n", "seed: 2\n"), None))[0] == got
    _, limited = await run(probability=1, limit=2)
    assert [entry["rule"] for entry in limited] == ["idle", "idle", "spared", "spared"]
    _, elsewhere = await run(probability=1, urlPattern="/other")
    assert [entry["rule"] for entry in elsewhere] == ["spared"] * 4
