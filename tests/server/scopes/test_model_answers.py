"""A model's answers, fetched in one run of a hunt and played in the next."""

import asyncio
import gzip
import json

import pytest

from sse_chaos.core.profile import Profile
from sse_chaos.server.scopes.model_answers import ModelAnswers
from sse_chaos.server.scopes.overlay import Overlay
from tests.support.upstream import LAST_CHUNK, ScriptedUpstream, chunk, head

PATH = "/v1/chat/completions"


def answer(text, end=b"data: [DONE]\n\n"):
    data = {"object": "chat.completion.chunk", "choices": [{"delta": {"content": text}}]}
    return f"data: {json.dumps(data)}\n\n".encode() + end


@pytest.fixture
def answers():
    return ModelAnswers()


@pytest.fixture
def next_run(answers):
    def start(proxy):
        overlay = Overlay(Profile(), 1)
        overlay.model_calls = answers.run()
        proxy.inside.scopes.start_over(overlay)

    return start


async def ask(proxy, prompt="hi", path=PATH, **keys):
    return (await proxy.fetch(path, method="POST", body=prompt.encode(), **keys)).body


async def test_the_first_run_is_real_and_later_ones_get_its_answers_in_turn(
    proxy, upstream, next_run, answers
):
    next_run(proxy)
    for text in "ab":
        upstream.streams(answer(text))
        assert await ask(proxy) == answer(text)
    upstream.streams(answer("new"))
    for _ in range(2):
        next_run(proxy)
        assert [await ask(proxy) for _ in range(3)] == [answer(text) for text in "abb"]
    assert await ask(proxy, "another question") == answer("new")
    assert (len(upstream.seen), answers.fetched, answers.played) == (3, 3, 6)


async def test_a_question_may_differ_in_its_times_and_ids(proxy, upstream, next_run, answers):
    next_run(proxy)
    upstream.streams(answer("4"))
    await ask(proxy, "2026-01-02 9:30:01 user-8f3a2b1c: 2+2")
    upstream.streams(answer("new"))
    next_run(proxy)
    assert await ask(proxy, "2026-01-03 10:31:07 user-77aa01ff: 2+2") == answer("4")
    assert await ask(proxy, "2026-01-02 9:30:01 user-8f3a2b1c: 2+3") == answer("new")
    answers.loosely = False
    assert await ask(proxy, "2026-01-03 10:31:07 user-77aa01ff: 2+2") == answer("new")


async def test_a_compressed_answer_is_played(proxy, upstream, next_run):
    coded = head("text/event-stream", "Content-Encoding: gzip")
    upstream.reply = coded + chunk(gzip.compress(answer("a"))) + LAST_CHUNK
    next_run(proxy)
    await ask(proxy)
    next_run(proxy)
    assert (await ask(proxy), len(upstream.seen)) == (answer("a"), 1)


@pytest.mark.parametrize("what", ["own page", "own path", "own events", "error", "broken"])
async def test_what_is_not_a_models_whole_answer_is_fetched_each_time(
    proxy, upstream, next_run, what
):
    async def broken(visit):
        await visit.body()
        visit.write(head() + chunk(answer("a", b"")))
        visit.die()

    error = answer("a", b'data: {"error": {"message": "busy"}}\n\n')
    upstream.streams({"own events": b"data: 1\n\n", "error": error}.get(what, answer("a")))
    upstream.reply = broken if what == "broken" else upstream.reply
    headers = {"Origin": proxy.url} if what == "own page" else {}
    for _ in range(2):
        next_run(proxy)
        await ask(proxy, path="/ask" if what == "own path" else PATH, headers=headers)
    assert len(upstream.seen) == 2


async def test_a_gateway_goes_on_calling_its_model(start_proxy, upstream, next_run):
    async def relay(visit):
        await visit.body()
        visit.write(head() + chunk(await ask(proxy, path="/model" + PATH)) + LAST_CHUNK)

    gateway = await ScriptedUpstream().start()
    gateway.reply = relay
    upstream.streams(answer("a"))
    proxy = await start_proxy(gateway.url, f"/model={upstream.url}")
    for _ in range(3):
        next_run(proxy)
        assert await asyncio.wait_for(ask(proxy), 30) == answer("a")
    await gateway.stop()
    assert (len(gateway.seen), len(upstream.seen)) == (3, 1)


async def test_a_fault_on_the_request_counts_though_its_answer_is_played(proxy, upstream, next_run):
    upstream.streams(answer("a"))
    for _ in range(2):
        next_run(proxy)
        await proxy.put({"fault": "headers", "requestHeaders": {"Authorization": "none"}})
        assert await ask(proxy) == answer("a")
        assert (await proxy.ok("GET", "/audit"))["ok"]
    assert len(upstream.seen) == 1
