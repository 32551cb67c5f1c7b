"""What the proxy keeps of a stream of AWS's frames: recordings, the timeline and the report."""

import base64
import json
import re

import pytest
import yaml

from sse_chaos.server.capture.recording import recorder
from sse_chaos.server.capture.redaction import USUAL_REDACTION
from tests.support.driver import until
from tests.support.frames import FRAMES, chunk_frame, decoded, delta, frame, inside

SECRET = "sk-" + "Zq7x" * 8
IN_A_HEADER = b"\4note\7\0%c%b" % (len(SECRET) + 30, SECRET.encode().ljust(len(SECRET) + 30))
WITH_SECRETS = (
    delta(f"use {SECRET} now")
    + chunk_frame({"text": f"use {SECRET} now"})
    + frame("plain", SECRET.encode(), more=IN_A_HEADER)
    + frame("metadata", {"usage": {}})
)


def leaks(data):
    """True for any part of the secret, as it stands or in base64 at any alignment."""
    part = b"Zq7x" * 4
    return any(form in data for form in (part[:8], base64.b64encode(part)[:8]))


async def test_another_dialects_error_is_not_applied(upstream, proxy):
    upstream.streams(delta("a"), content_type=FRAMES)
    await proxy.put({"fault": "error", "dialect": "anthropic"})
    assert (await proxy.fetch("/m")).body == delta("a")
    [entry] = await proxy.log()
    assert not entry["applied"] and "bedrock" in entry["detail"]["reason"]


@pytest.mark.parametrize(
    ("stream", "record", "names"),
    [
        (delta("a"), {"data": {}}, ["contentBlockDelta"]),
        (delta("a"), {"event": "metadata", "data": {}}, ["contentBlockDelta", "metadata"]),
        (chunk_frame({}), {"data": {}}, ["chunk", "chunk"]),
    ],
)
async def test_no_chunk_is_injected_where_clients_skip_it(upstream, proxy, stream, record, names):
    upstream.streams(stream, content_type=FRAMES)
    await proxy.put({"fault": "inject", "send": record})
    assert [name for name, _ in decoded((await proxy.fetch("/m")).body)] == names
    [entry] = await proxy.log()
    assert entry["applied"] == (len(names) == 2)
    assert entry["applied"] or "needs an 'event'" in entry["detail"]["reason"]


def test_the_search_for_leaks_finds_one_in_a_chunk():
    assert all(leaks(chunk_frame({"t" * n: SECRET})) for n in range(3))


@pytest.mark.parametrize("tail", [b"", chunk_frame({"text": SECRET})[:-25]], ids=["whole", "cut"])
@pytest.mark.parametrize("kind", ["record", "record_har"])
async def test_a_recording_is_masked_and_plays_as_valid_frames(
    upstream, start_proxy, tmp_path, kind, tail
):
    upstream.streams(WITH_SECRETS[:50], WITH_SECRETS[50:] + tail, content_type=FRAMES)
    place = tmp_path / "all.har" if kind == "record_har" else tmp_path
    recording = await start_proxy(upstream.url, **{kind: place})
    assert (await recording.fetch("/m")).body == WITH_SECRETS + tail
    if kind == "record":
        profile = yaml.safe_load((tmp_path / "0001-m.yaml").read_text())
        assert profile["fixtures"][0]["file"] == "0001-m.eventstream"
    else:
        await until(lambda: place.exists() and b"/m" in place.read_bytes())
        profile = {"fixtures": [{"har": place.name}]}

    profile["rules"] = [{"fault": "drop", "kind": "usage"}]
    played = await (await start_proxy(profile=profile, fixtures=tmp_path)).fetch("/m")
    text, wrapped, plain = (payload for _, payload in decoded(played.body))
    assert (
        json.loads(text)["delta"] == json.loads(inside(wrapped)) == {"text": "use [redacted] now"}
    )
    assert (plain, played.headers["Content-Type"]) == (b"[redacted]", FRAMES)
    assert not leaks(played.body)


@pytest.mark.parametrize("first_read", range(200, 204))
def test_a_frame_past_the_limit_is_recorded_without_its_secrets(monkeypatch, first_read):
    monkeypatch.setattr(recorder, "MAX_BODY", 100)

    def recorded(data):
        seen = recorder.SeenEvents("aws-eventstream", USUAL_REDACTION)
        return seen.take(data[:first_read])[0] + seen.take(data[first_read:])[0]

    harmless, secret = (chunk_frame({"text": "a " * 200 + end}) for end in ("", SECRET))
    assert recorded(harmless) == harmless
    assert len(recorded(secret)) == len(secret) and not leaks(recorded(secret))


@pytest.mark.parametrize(
    "rule",
    [
        {"fault": "split", "size": 9, "gapMs": 0},
        {"fault": "corrupt", "strategy": "truncate"},
        {"fault": "truncate", "onNth": 2, "keep": "80%", "end": "none"},
        {"fault": "inject", "onNth": 2, "send": [{"data": {"text": SECRET}}]},
        {"fault": "replay"},
    ],
    ids=lambda rule: rule["fault"],
)
async def test_the_report_shows_each_frame_and_no_secret(upstream, proxy, rule):
    upstream.streams(WITH_SECRETS, content_type=FRAMES)
    await proxy.put(rule)
    await proxy.fetch("/m")
    sent = (await proxy.fetch("/m")).body
    detail = await proxy.ok("GET", "/requests/2")
    events = [item for item in detail["timeline"] if item["role"] == "event"]
    assert [item["eventType"] for item in events] == [name for name, _ in decoded(WITH_SECRETS)]
    assert events[1]["data"] == '{"text": "use [redacted] now"}'
    report = await proxy.ok("GET", "/report")
    sides = re.findall(rb'"(?:upstream|delivered)": ?"([\w+/=]+)"', report)
    sides = [base64.b64decode(side) for side in sides]
    assert [len(side) for side in sides[:2]] == [len(WITH_SECRETS), len(sent)]
    assert not any(map(leaks, [report, *sides]))
