import json

CHAT = "/v1/chat/completions"


def markers(last):
    return " ".join(f"m{number:02}" for number in range(1, last + 1))


def text_of(reply):
    chunks = [json.loads(data) for _, data in reply.events if data != "[DONE]"]
    choices = [choice for chunk in chunks for choice in chunk.get("choices", [])]
    return "".join(choice["delta"].get("content", "") for choice in choices)


async def answer_with_errors(scene, errors):
    """Plays an app that resumes with the text that it has, and a test that breaks its streams."""
    text = ""
    for seen in range(10, 10 * errors + 1, 10):
        stream = await scene.begin(CHAT, {"soFar": text})
        await stream.read_until(b"m%d" % seen)
        triggered = await scene.ok("POST", "/trigger", {"fault": "error"})
        assert triggered == {"streams": 1}
        reply = await scene.finish(stream)
        text += text_of(reply)
        assert text == markers(seen)
        assert "overloaded" in json.loads(reply.events[-1][1])["error"]["message"]

    last = await scene.read(CHAT, {"soFar": text})
    assert (text + text_of(last), last.events[-1][1]) == (markers(40), "[DONE]")

    requests = [await scene.ok("GET", f"/requests/{r['id']}") for r in await scene.requests()]
    return [json.loads(request["body"])["soFar"] for request in requests]


async def test_an_error_after_ten_markers(scene):
    assert await answer_with_errors(scene, 1) == ["", markers(10)]


async def test_three_errors_in_a_row(scene):
    assert await answer_with_errors(scene, 3) == ["", markers(10), markers(20), markers(30)]


async def test_polling_the_log(scene):
    stream = await scene.begin(CHAT, {})
    polls, after = [], 0
    for _ in range(4):
        log = await scene.ok("GET", "/log", after=after, waitMs=30_000)
        polls.append([entry["detail"]["nth"] for entry in log["entries"]])
        after = log["next"]
        await scene.ok("POST", "/release", waitMs=30_000)
    assert text_of(await scene.finish(stream)) == markers(40)
    assert polls == [[10], [20], [30], [40]]
    assert (await scene.ok("GET", "/log", after=after))["entries"] == []
