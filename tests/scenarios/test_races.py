import pytest

from tests.support.events import events_in

every_ending = pytest.mark.parametrize("ending", ["done", "apperror", "cancel"])


async def last_two_in_the_last_chunk(scene, ending):
    reply = await scene.read(f"/chat/{ending}")
    assert len(reply.events) == len((await scene.unbroken(f"/chat/{ending}")).events) + 1
    return [name for name, _ in events_in(reply.chunks[-1])][-2:]


def tokens(reply):
    return "".join(data for name, data in reply.events if name == "token")


@every_ending
async def test_a_token_just_before_the_end(scene, ending):
    assert await last_two_in_the_last_chunk(scene, ending) == ["token", ending]


@every_ending
async def test_a_token_just_after_the_end(scene, ending):
    assert await last_two_in_the_last_chunk(scene, ending) == [ending, "token"]


@every_ending
async def test_reasoning_just_before_the_end(scene, ending):
    assert await last_two_in_the_last_chunk(scene, ending) == ["reasoning", ending]


@every_ending
async def test_reasoning_just_after_the_end(scene, ending):
    assert await last_two_in_the_last_chunk(scene, ending) == [ending, "reasoning"]


async def test_a_network_error_after_done(scene):
    reply = await scene.read("/chat/done")
    assert (tokens(reply), reply.events[-1][0], reply.ending) == ("One two", "done", "reset")


async def test_a_reconnect_gets_a_replay(scene):
    first, second = [await scene.read("/chat/queue") for _ in range(2)]
    assert (tokens(first), first.ending) == ("One two", "abort")
    assert (tokens(second), second.events[-1][0]) == ("One two three four", "done")


async def test_a_reconnect_to_a_one_shot_queue(scene):
    first, second, third = [await scene.read("/chat/queue") for _ in range(3)]
    assert (tokens(first), first.ending) == ("One two", "abort")
    assert (tokens(second), second.events[-1][0]) == (" three four", "done")
    assert third.status == 204
