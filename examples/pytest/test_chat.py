from concurrent.futures import ThreadPoolExecutor

import pytest
from chat import IncompleteAnswer, ask


def test_resumes_after_a_lost_token(chaos):
    chaos.inject({"rules": [{"fault": "drop", "eventType": "token", "onNth": 3, "limit": 1}]})

    assert ask(chaos.url, "Hello").startswith("Voilà — an answer")
    assert [request["lastEventId"] for request in chaos.requests()] == [None, "2"]


def test_keeps_characters_whole(chaos):
    chaos.inject("split-utf8")

    assert "日本語" in ask(chaos.url, "Hello")


def test_gives_up_when_every_stream_ends_early(chaos):
    chaos.inject({"rules": [{"fault": "close", "onNth": 2}]})

    with pytest.raises(IncompleteAnswer):
        ask(chaos.url, "Hello")
    assert len(chaos.log("sse:close")) == 3


def test_recovers_from_an_error_at_a_chosen_moment(chaos):
    chaos.inject({"rules": [{"fault": "stall", "onNth": 8, "limit": 1}]})

    with ThreadPoolExecutor() as pool:
        answer = pool.submit(ask, chaos.url, "Hello")
        chaos.step(3)  # tokens 8, 9 and 10
        chaos.trigger({"fault": "error", "error": "overloaded"})
        assert answer.result().endswith("✅")
    assert chaos.requests()[-1]["lastEventId"] == "10"
