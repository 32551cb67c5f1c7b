"""The `error` fault fits the stream and the request that it is sent into."""

import json

import pytest

from sse_chaos.core.choosing.ruleset import Ruleset
from sse_chaos.core.dialects import LLM_DIALECTS, Answer, Ask
from sse_chaos.core.profile import ProfileError
from sse_chaos.core.rules.selectors import Request
from tests.support.events import events_in
from tests.support.offline import run, run_with, tokens

RESPONSE = [
    f"event: {message.event}\ndata: {message.text}\n\n".encode()
    for message in LLM_DIALECTS["openai-responses"].answer(Answer(text="One two three"), Ask(4))
]


def stream_of(*values):
    return b"".join(b"data: %s\n\n" % json.dumps(value).encode() for value in values)


def posting(**body):
    return Request("POST", "/", body=json.dumps(body).encode())


def sent(data, request=None, **keys):
    outcome = run(data, {"fault": "error", **keys}, request=request)
    again = run_with(Ruleset(outcome.frozen().rules, 0, False), data, request=request)
    assert again.data == outcome.data
    return json.loads(events_in(outcome.data)[-1][1])


@pytest.mark.parametrize("form", ["error", "failed"])
@pytest.mark.parametrize(("when", "number"), [("before", 5), ("after", 6)])
@pytest.mark.parametrize("resumed_at", [0, 3])
def test_the_sequence_number_follows_the_streams(form, when, number, resumed_at):
    data = b"".join(RESPONSE[resumed_at:])
    assert sent(data, onNth=6 - resumed_at, when=when, form=form)["sequence_number"] == number


def test_an_error_before_a_comment_follows_the_last_event():
    data = b"".join(RESPONSE[:3]) + b": wait\n\n"
    assert sent(data, kind="comment", when="before")["sequence_number"] == 3


@pytest.mark.parametrize("named", [{}, {"dialect": "openai-responses"}])
def test_the_failed_response_is_the_streams_own(named):
    response = sent(b"".join(RESPONSE), onNth=5, form="failed", **named)["response"]
    assert (response["id"], response["status"]) == ("resp_5", "failed")
    assert (response["error"]["code"], "overloaded" in response["error"]["message"]) == (
        "server_error",
        True,
    )


def test_a_dialect_with_no_failed_result_says_so():
    outcome = run(tokens(1), {"fault": "error", "form": "failed"})
    [log] = outcome.logs
    assert (outcome.data, log.applied) == (tokens(1), False)
    assert "the dialect sse has no failed result" in str(log.detail)
    with pytest.raises(ProfileError, match=r"needs one of the dialects: .*openai-responses"):
        run(tokens(1), {"fault": "error", "form": "failed", "dialect": "anthropic"})


@pytest.mark.parametrize(
    "odd", ['"\\ud800"', "[" * 900 + "]" * 900, "NaN"], ids=lambda text: text[:4]
)
def test_an_odd_value_that_the_error_repeats_does_no_harm(odd):
    request = Request("POST", "/", body=f'{{"jsonrpc": "2.0", "id": {odd}}}'.encode())
    assert sent(tokens(1), request)["error"]["code"] == -32603
    created = f'data: {{"type": "response.created", "response": {{"id": {odd}}}}}\n\n'
    assert sent(created.encode(), form="failed")["type"] == "response.failed"


@pytest.mark.parametrize("method", ["tools/call", "SendStreamingMessage", "message/stream"])
@pytest.mark.parametrize("call_id", [0, "a-1"])
def test_json_rpc_has_the_calls_id_before_any_event_shows_it(method, call_id):
    priming = b"id: 1\ndata:\n\n"
    error = sent(priming, posting(jsonrpc="2.0", id=call_id, method=method))
    assert (error["jsonrpc"], error["id"], error["error"]["code"]) == ("2.0", call_id, -32603)


@pytest.mark.parametrize(
    ("message", "call_id"),
    [
        ({"id": 7, "result": {}}, 7),
        ({"method": "notifications/progress", "params": {"progressToken": 7}}, 7),
        ({"id": 7, "method": "ping"}, None),  # the server's own call
    ],
)
def test_with_no_request_body_an_event_gives_the_id(message, call_id):
    assert sent(stream_of({"jsonrpc": "2.0", **message}), when="before")["id"] == call_id


@pytest.mark.parametrize(
    ("body", "dialect"),
    [
        ({"threadId": "t", "runId": "r", "messages": []}, "ag-ui"),
        ({"assistant_id": "agent", "stream_mode": "values"}, "langgraph"),
        ({"message": {"messageId": "m", "role": "ROLE_USER", "parts": []}}, "a2a"),
        ({"model": "any", "messages": []}, "sse"),  # an app's own backend may take this too
    ],
)
def test_the_request_shows_the_dialect_until_an_event_does(body, dialect):
    for data, expected in ((tokens(1), dialect), (RESPONSE[0], "openai-responses")):
        [log] = run(data, {"fault": "error"}, request=posting(**body)).logs
        assert log.detail["dialect"] == expected
