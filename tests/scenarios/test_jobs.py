import json
import time

import pytest

from tests.support.driver import until

EVENTS = "/jobs/7/events"
WHOLE = [("progress", "running"), ("progress", "running"), ("done", "succeeded")]


def states(reply):
    return [(name, json.loads(data)["state"]) for name, data in reply.events]


async def test_finished_before_the_first_event(scene):
    done = ("done", "succeeded")
    assert states(await scene.read(EVENTS)) == [("progress", "succeeded"), done, done]


async def test_a_clean_end_while_still_running(scene):
    reply = await scene.read(EVENTS)
    assert (states(reply), reply.ending) == (WHOLE[:2], "clean")


async def test_a_broken_connection(scene):
    reply = await scene.read(EVENTS)
    assert (states(reply), reply.ending) == (WHOLE[:1], "reset")


async def test_an_incomplete_final_record(scene):
    reply = await scene.read(EVENTS)
    assert reply.body.endswith(b'event: done\ndata: {"state":"succeeded"}\n')
    assert (states(reply), reply.ending) == (WHOLE[:2], "clean")


async def test_done_then_a_clean_end(scene):
    reply = await scene.read(EVENTS)
    assert (states(reply), reply.ending) == (WHOLE[2:], "clean")
    assert [request["endedBy"] for request in await scene.requests()] == ["fault"]


async def test_the_job_fails(scene):
    reply = await scene.read(EVENTS)
    assert (states(reply), reply.ending) == ([*WHOLE[:2], ("error", "failed")], "clean")


async def test_a_cut_inside_a_character(scene):
    reply = await scene.read(EVENTS)
    assert (reply.chunks[0][-1:], reply.chunks[1][:1]) == (b"\xc3", b"\xa9")
    assert reply.body == (await scene.unbroken(EVENTS)).body


async def test_a_cut_between_cr_and_lf(scene):
    reply = await scene.read(EVENTS)
    assert reply.body == (await scene.unbroken(EVENTS)).body.replace(b"\n", b"\r\n")
    assert not any(b"\r\n" in chunk for chunk in reply.chunks)


async def test_several_events_in_one_chunk(scene):
    reply = await scene.read(EVENTS)
    assert (states(reply), len(reply.chunks)) == (WHOLE, 1)


async def test_one_byte_at_a_time(scene):
    reply = await scene.read(EVENTS)
    assert reply.chunks == [bytes([byte]) for byte in (await scene.unbroken(EVENTS)).body]


async def test_bad_json_in_a_complete_event(scene):
    first, (name, data), last = (await scene.read(EVENTS)).events
    with pytest.raises(json.JSONDecodeError):
        json.loads(data)
    assert name == "progress"
    assert [first, last] == (await scene.unbroken(EVENTS)).events[::2]


async def test_polling_after_a_break(scene):
    answers = [
        *((200, state) for state in ("succeeded", "failed", "canceled", "running")),
        (503, None),
    ]
    for job, answer in enumerate(answers, start=1):
        broken = await scene.read(f"/jobs/{job}/events")
        assert (states(broken), broken.ending) == (WHOLE[:1], "abort")
        polled = await scene.read(f"/jobs/{job}?wait=0")
        assert (polled.status, json.loads(polled.body).get("state")) == answer


async def test_a_connection_with_a_fixed_lifetime(scene):
    started = time.monotonic()
    first = await scene.read(EVENTS)
    assert time.monotonic() - started > 0.95
    assert (states(first), first.ending) == (WHOLE[:1], "clean")
    assert states(await scene.read(EVENTS)) == WHOLE


@pytest.mark.parametrize("posts_again", [False, True])
async def test_leaving_and_reloading_the_page(scene, posts_again):
    job = json.loads((await scene.read("/jobs", {})).body)["id"]
    page = await scene.begin(f"/jobs/{job}/events")
    await page.read_until(b"Rendu")
    await scene.wait_for("sse:stall")
    assert len(await scene.requests(open="true")) == 1

    page.close()
    await until(lambda: scene.requests(open="false", urlPattern="/events"))
    if posts_again:
        await scene.read("/jobs", {})
    assert states(await scene.read(f"/jobs/{job}/events")) == WHOLE

    streams = await scene.requests(urlPattern="/events")
    assert [stream["endedBy"] for stream in streams] == ["client", "upstream"]
    assert len(await scene.requests(method="POST")) == 1 + posts_again
