"""Kinds, on streams that no fixture writes: other hosts' quirks, and the agent protocols."""

import pytest

from sse_chaos.core.dialects import DIALECTS, TELLING, recognise
from sse_chaos.core.dialects.dialect import StreamError, as_map
from tests.core.dialects.samples import event, spoilt

WHOLE_CALL = "tool_call_delta+tool_call_done+tool_call_start"


def chat(delta=None, index=0, **choice):
    return {"choices": [{"index": index, "delta": delta or {}, **choice}]}


def call(name=None, arguments="", **keys):
    function = {"name": name, "arguments": arguments}
    return {"tool_calls": [{"index": 0, "function": function, **keys}]}


def rpc(**keys):
    return {"jsonrpc": "2.0", **keys}


def old_a2a(kind, **keys):
    return rpc(id=1, result={"kind": kind, "contextId": "c", **keys})


def a2a(key, **keys):
    return {key: {"taskId": "t", "contextId": "c", **keys}}


def piece(**keys):
    return [{"type": "AIMessageChunk", "content": "", **keys}, {"langgraph_node": "agent"}]


def thread(method, namespace=(), **data):
    return {"type": "event", "method": method, "params": {"namespace": [*namespace], "data": data}}


def ollama(**keys):
    return {"model": "m", "created_at": "now", "done": False, **keys}


def gradio(msg, **keys):
    return {"msg": msg, "event_id": "e", **keys}


ASKING = {"type": "ai", "content": "", "tool_calls": [{"name": "f", "args": {}}]}
SAYING = {"type": "ai", "content": "Hi"}
METADATA = ("raw", {"run_id": "r", "attempt": 1}, "metadata")
# Each stream's dialect, and its events as kinds, data and perhaps a name.
STREAMS = {
    "a forced call": (
        "openai-chat",
        ("tool_call_start", chat(call("f", id="a"))),
        ("tool_call_delta", chat(call(arguments="{}"))),
        ("finish", chat(index=1, finish_reason="stop")),
        ("finish+tool_call_done", chat(finish_reason="stop")),
    ),
    "a call cut short": (
        "openai-chat",
        ("tool_call_delta+tool_call_start", chat(call("f", "{"))),
        ("finish", chat(finish_reason="length")),
    ),
    "a name in every piece, and one index for two calls": (
        "openai-chat",
        ("tool_call_start", chat(call("f", id="a"))),
        ("tool_call_delta", chat(call("f", "{", id="a"))),
        ("tool_call_delta", chat(call("f", "}", id=""))),
        (f"finish+{WHOLE_CALL}", chat(call("f", "{}", id="b"), finish_reason="stop")),
    ),
    "Mistral and Databricks": (
        "openai-chat",
        ("reasoning_delta", chat({"content": [{"type": "thinking", "thinking": [{"text": "a"}]}]})),
        ("reasoning_delta", chat({"content": [{"type": "reasoning", "summary": [{"text": "a"}]}]})),
        ("text_delta", chat({"content": [{"type": "text", "text": "Hi"}]})),
        ("raw", chat({"content": [{"type": "reference", "reference_ids": [1]}]})),
    ),
    "Azure": (
        "openai-chat",
        ("raw", {"object": "", "choices": [], "prompt_filter_results": []}),
        ("raw", {"choices": [{"index": 0, "content_filter_results": {}}]}),
    ),
    "other hosts": (
        "openai-chat",
        ("finish+usage", chat(finish_reason="stop") | {"x_groq": {"usage": {"total_tokens": 2}}}),
        ("error", chat() | {"x_groq": {"error": "over_capacity"}}),
        ("usage", chat(usage={"total_tokens": 2})),
        ("error+finish", chat(finish_reason="insufficient_system_resource")),
        ("error", {"object": "error", "message": "Too long"}),
        ("reasoning_delta", chat({"reasoning": "Hm"}, text="Hm")),
        ("reasoning_delta", chat({"reasoning_text": "Hm"})),
        ("text_delta", chat({"audio": {"transcript": "Hi"}})),
    ),
    "Ollama's generate": (
        "ollama",
        ("reasoning_delta", ollama(response="", thinking="Hm")),
        ("text_delta", ollama(response="Hi")),
        ("error", {"error": "Out of memory"}),
        ("done+finish+usage", ollama(response="", done=True, eval_count=2)),
    ),
    "llama.cpp's completion": (
        "llama-cpp",
        ("raw", {"content": "", "stop": False, "id_slot": -1, "prompt_progress": {"total": 9}}),
        ("text_delta", {"content": "Hi", "stop": False, "id_slot": -1, "tokens_predicted": 1}),
        ("error", {"error": {"code": 500, "message": "No", "type": "server_error"}}),
        ("done+finish+usage", {"content": "", "stop": True, "id_slot": 0, "stop_type": "eos"}),
    ),
    "Gradio's queue": (
        "gradio",
        ("raw", gradio("estimation", rank=0, queue_size=1)),
        ("raw", gradio("process_starts")),
        ("text_delta", gradio("process_generating", output={"data": ["Hi"]}, success=True)),
        ("ping", gradio("heartbeat", event_id=None)),
        ("error", gradio("process_generating", output={"error": "No"}, success=False)),
        ("done+finish", gradio("process_completed", output={"data": ["Hi"]}, success=True)),
        ("done+error+finish", gradio("process_completed", output={"error": None}, success=False)),
        ("error", gradio("unexpected_error", message="No", success=False)),
        ("raw", gradio("close_stream", event_id=None)),
    ),
    "AG-UI's chunks": (
        "ag-ui",
        ("text_delta", {"type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "delta": "Hi"}),
        ("tool_call_start", {"type": "TOOL_CALL_CHUNK", "toolCallId": "a", "toolCallName": "f"}),
        ("tool_call_delta", {"type": "TOOL_CALL_CHUNK", "toolCallId": "a", "delta": "{"}),
        ("tool_call_delta", {"type": "TOOL_CALL_CHUNK", "delta": "}"}),
        ("raw", {"type": "TOOL_CALL_RESULT", "toolCallId": "a", "content": "ok"}),
        ("error", {"type": "RUN_ERROR", "message": "No"}),
    ),
    "MCP": (
        "mcp",
        ("done", rpc(id=0, result={"capabilities": {}})),
        ("tool_call_delta", rpc(method="notifications/progress", params={"progressToken": 1})),
        ("raw", rpc(method="notifications/message", params={"data": "Hi"})),
        ("ping", rpc(id=9, method="ping")),
        ("done+text_delta+tool_call_done", rpc(id=1, result={"content": [{"text": "Hi"}]})),
        ("done+error+tool_call_done", rpc(id=2, result={"content": [], "isError": True})),
        ("error", rpc(id=3, error={"code": -32603})),
    ),
    "A2A 0.3": (
        "a2a",
        ("raw", old_a2a("task", id="t", status={"state": "submitted"})),
        ("text_delta", old_a2a("artifact-update", artifact={"parts": [{"text": "Hi"}]})),
        ("done+finish", old_a2a("status-update", status={"state": "input-required"})),
        ("done", old_a2a("status-update", status={"state": "working"}, final=True)),
    ),
    "A2A 1": (
        "a2a",
        ("raw", a2a("task", status={"state": "TASK_STATE_SUBMITTED"})),
        ("text_delta", a2a("statusUpdate", status={"message": {"parts": [{"text": "Hi"}]}})),
        (
            f"reasoning_delta+{WHOLE_CALL}",
            a2a(
                "artifactUpdate",
                artifact={
                    "parts": [
                        {"text": "Hm", "metadata": {"adk_thought": True}},
                        {"data": {}, "metadata": {"adk_type": "function_call"}},
                    ]
                },
            ),
        ),
        ("done+error+finish", a2a("statusUpdate", status={"state": "TASK_STATE_FAILED"})),
    ),
    "A2A's lone message": (
        "a2a",
        (
            "done+text_delta",
            rpc(result={"message": {"messageId": "m", "role": "x", "parts": [{"text": "Hi"}]}}),
        ),
    ),
    "LangGraph's tokens": (
        "langgraph",
        METADATA,
        ("reasoning_delta", piece(content=[{"type": "thinking", "thinking": "Hm"}]), "messages"),
        ("text_delta", piece(content="Hi"), "messages|inner:1"),
        ("tool_call_start", piece(tool_call_chunks=[{"name": "f", "args": ""}]), "messages"),
        ("tool_call_delta", piece(tool_call_chunks=[{"name": None, "args": "{}"}]), "messages"),
        (
            "finish+tool_call_done",
            piece(response_metadata={"finish_reason": "tool_calls"}),
            "messages",
        ),
        ("usage", piece(chunk_position="last", usage_metadata={"total_tokens": 2}), "messages"),
        ("raw", [{"type": "tool", "content": "ok"}, {}], "messages"),
        ("raw", {"messages": [SAYING]}, "values"),
        ("done", "null", "end"),
    ),
    "LangGraph's partial messages, resumed": (
        "langgraph",
        ("text_delta", [SAYING], "messages/partial"),
        ("tool_call_delta+tool_call_start", [ASKING], "messages/partial"),
        ("tool_call_delta", [ASKING], "messages/partial"),
        (
            "finish+tool_call_delta+tool_call_done",
            [ASKING | {"response_metadata": {"stop_reason": "tool_use"}}],
            "messages/partial",
        ),
    ),
    "LangGraph's states": (
        "langgraph",
        METADATA,
        ("raw", {"messages": [{"type": "human", "content": "Hi"}]}, "values"),
        (WHOLE_CALL, {"agent": {"messages": [ASKING]}}, "updates"),
        ("text_delta", {"messages": [ASKING, SAYING]}, "values"),
        ("error", {"error": "ValueError", "message": "No"}, "error"),
    ),
    "LangGraph's thread": (
        "langgraph",
        ("raw", thread("lifecycle", event="started")),
        (
            "text_delta",
            thread("messages", event="content-block-delta", delta={"type": "text-delta"}),
        ),
        (
            "tool_call_start",
            thread("messages", event="content-block-start", content={"type": "tool_call_chunk"}),
        ),
        (
            "tool_call_done",
            thread("messages", event="content-block-finish", content={"type": "tool_call"}),
        ),
        ("finish", thread("messages", event="message-finish")),
        ("raw", thread("lifecycle", ["inner"], event="completed")),
        ("done", thread("lifecycle", event="completed")),
    ),
}
every_stream = pytest.mark.parametrize("stream", STREAMS.values(), ids=STREAMS)


@every_stream
def test_kinds(stream, read):
    name, *rows = stream
    assert read([event(*row[1:]) for row in rows]) == (name, [row[0] for row in rows])
    assert recognise(event(*rows[0][1:])).name == name


@pytest.mark.parametrize(
    "name", ["mcp", "a2a", "ag-ui", "langgraph", "ollama", "gradio", "llama-cpp"]
)
def test_a_kind_that_matches_under_sse_still_matches(name):
    known = [
        event("{}", "heartbeat"),
        event({"type": "token"}),
        event("[DONE]"),
        event({"error": 1}),
    ]
    samples = [event(*row[1:]) for _, *rows in STREAMS.values() for row in rows]
    for each in [*known, *samples]:
        assert type(DIALECTS[name])().kinds(each) >= DIALECTS["sse"].kinds(each)


@every_stream
def test_no_event_that_shows_a_dialect_lacks_its_marks(stream):
    for each in (event(*row[1:]) for row in stream[1:]):
        if any(dialect.recognises(each, as_map(each.json)) for dialect in DIALECTS.values()):
            assert TELLING.search(each.raw), each


@every_stream
def test_data_of_any_shape_is_read_and_answered_without_raising(stream):
    name, *rows = stream
    for odd in (None, 1, "x", [], [None], {}, {"type": []}):
        for _, sample, *named in rows:
            for data in spoilt(sample, odd):
                dialect = type(DIALECTS[name])(as_map(data))
                recognise(event(data, *named))
                dialect.kinds(event(data, *named))
                error = StreamError("server", "sse", as_map(data), as_map(data))
                dialect.failed_result(error)
                assert dialect.error(error)
