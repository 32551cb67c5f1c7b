"""The clients of AG-UI, Ollama, LangGraph and A2A. tests/scenarios has MCP's."""

import langgraph_sdk
import ollama
import pytest
from a2a.client import ClientConfig, create_client, minimal_agent_card
from a2a.helpers import get_stream_response_text, new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import Part, Role, SendMessageRequest, TaskState
from a2a.utils.errors import A2AError
from starlette.applications import Starlette

from tests.support.asgi import served

PROMPT = {"role": "user", "content": "Book the warmer city."}
WORDS = ["Sunny", " in", " Zürich"]


async def test_ag_ui_runs_a_tool_loop_and_reports_the_error(node, agents_proxy, trip, error):
    urls = [await agents_proxy.origin(), await agents_proxy.origin(error.profile)]
    whole, broken = await node("@ag-ui/client", "run-with-ag-ui.mjs", *urls)
    assert whole == {**trip, "errors": []}
    [message] = broken["errors"]
    assert error.text in message
    assert (broken["ran"], broken["text"]) == (trip["ran"][:2], "Rome is")


@pytest.mark.parametrize("stream", [True, False])
async def test_ollama_runs_a_tool_loop(stream, agents_proxy, trip):
    messages, ran = [PROMPT], []
    async with ollama.AsyncClient(host=await agents_proxy.origin()) as client:
        for _ in range(3):
            answer = await client.chat(model="any", messages=messages, stream=stream)
            parts = [part.message async for part in answer] if stream else [answer.message]
            text = "".join(part.content for part in parts)
            calls = [call for part in parts for call in part.tool_calls or []]
            ran += [f"{call.function.name} {call.function.arguments['city']}" for call in calls]
            messages.append({"role": "assistant", "content": text, "tool_calls": calls})
            messages += [{"role": "tool", "content": "ok"} for _ in calls]
    assert {"ran": ran, "text": text} == trip


async def test_ollama_generates_and_raises_the_error(agents_proxy, error):
    fixture = {"llm": {"dialect": "ollama", "text": "".join(WORDS)}}
    url = await agents_proxy.origin({"fixtures": [fixture], **error.profile})
    got = []
    async with ollama.AsyncClient(host=url) as client:
        assert (await client.generate(model="any", prompt="Hi")).response == "".join(WORDS)
        with pytest.raises(ollama.ResponseError, match=error.text):
            async for part in await client.generate(model="any", prompt="Hi", stream=True):
                got.append(part.response)
    assert got == WORDS[:2]


async def test_langgraph_gives_the_error_as_the_runs_last_part(agents_proxy, error):
    events = [{"event": "metadata", "data": {"run_id": "1", "attempt": 1}}]
    for word in WORDS:
        events.append(
            {"event": "messages", "data": [{"type": "AIMessageChunk", "content": word}, {}]}
        )
    url = await agents_proxy.origin({"fixtures": [{"events": events}], **error.profile})
    async with langgraph_sdk.get_client(url=url, api_key=None) as client:
        stream = client.runs.stream(None, "agent", input={}, stream_mode="messages-tuple")
        parts = [part async for part in stream]
    assert [part.event for part in parts] == ["metadata", "messages", "messages", "error"]
    assert parts[-1].data["error"].endswith("Error")
    assert error.text in parts[-1].data["message"]


class Forecaster(AgentExecutor):
    async def execute(self, context, event_queue):
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        for word in WORDS:
            await updater.add_artifact([Part(text=word)])
        await updater.complete()

    async def cancel(self, context, event_queue):
        raise NotImplementedError


@pytest.fixture(params=["JSONRPC 1.0", "HTTP+JSON 1.0", "JSONRPC 0.3"])
async def ask_a2a(request, start_proxy, monkeypatch):
    """`await ask_a2a(rule, got)` fills `got` with what A2A's client has from A2A's server."""
    monkeypatch.setenv("no_proxy", "*")
    binding, version = request.param.split()
    card = minimal_agent_card("", [binding])
    card.capabilities.streaming = True
    handler = DefaultRequestHandler(Forecaster(), InMemoryTaskStore(), card)
    routes = create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)

    async def ask(rule, got):
        await proxy.put(rule)
        card.supported_interfaces[0].url = proxy.url
        card.supported_interfaces[0].protocol_version = version
        config = ClientConfig(supported_protocol_bindings=[binding])
        message = new_text_message("Weather?", role=Role.ROLE_USER)
        async with await create_client(card, config) as client:
            async for update in client.send_message(SendMessageRequest(message=message)):
                got.append(update)

    async with served(Starlette(routes=[*routes, *create_rest_routes(handler)])) as url:
        proxy = await start_proxy(url)
        yield ask
        assert (await proxy.ok("GET", "/audit"))["ok"]


async def test_a2a_raises_the_error(ask_a2a):
    got = []
    with pytest.raises(A2AError, match="is overloaded"):
        await ask_a2a({"fault": "error", "kind": "text_delta", "onNth": 2}, got)
    assert [*map(get_stream_response_text, got)] == ["", *WORDS[:2]]


async def test_a2a_sees_its_task_fail(ask_a2a):
    got = []
    await ask_a2a({"fault": "error", "kind": "done", "when": "before", "form": "failed"}, got)
    *text, failure = map(get_stream_response_text, got)
    assert (text, "is overloaded" in failure) == (["", *WORDS], True)
    update = got[-1].status_update
    assert (update.task_id, update.status.state) == (got[0].task.id, TaskState.TASK_STATE_FAILED)
