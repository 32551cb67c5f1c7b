"""The recipes on the wire. tests/sdks runs the first two with real agent libraries."""

import json

PATH = "/v1/responses"
FIRST = {"model": "any", "input": "Book the warmer city.", "stream": True}
SECOND = {**FIRST, "previous_response_id": "resp_1"}


def types(stream):
    return [name for name, _ in stream.events]


def data(stream):
    return [json.loads(text) for _, text in stream.events]


async def test_a_break_inside_a_tool_call(scene):
    await scene.read(PATH, FIRST)
    broken, retried = await scene.read(PATH, SECOND), await scene.read(PATH, SECOND)
    assert (broken.ending, retried.ending) == ("abort", "clean")
    assert data(broken)[-1]["item"]["name"] == "book"
    assert types(retried)[len(broken.events)] == "response.function_call_arguments.delta"
    assert retried.body.startswith(broken.body)


async def test_a_turn_that_fails_once(scene):
    await scene.read(PATH, FIRST)
    failed, retried = [await scene.read(PATH, SECOND | {"stream": False}) for _ in range(2)]
    assert (failed.status, retried.status) == (503, 200)
    assert json.loads(retried.body)["output"][-1]["name"] == "book"


async def test_a_response_that_fails_quietly(scene):
    await scene.read(PATH, FIRST)
    stream = await scene.read(PATH, SECOND)
    assert types(stream)[-3:] == ["response.output_text.delta"] * 2 + ["response.failed"]
    numbers = [event["sequence_number"] for event in data(stream)]
    assert numbers == list(range(len(numbers)))
    response = data(stream)[-1]["response"]
    assert (response["id"], response["status"], stream.ending) == ("resp_2", "failed", "clean")
