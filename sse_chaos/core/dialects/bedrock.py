"""Amazon Bedrock, whose events are binary frames.

ConverseStream has events of its own. InvokeModelWithResponseStream has only chunks, each of which
holds an event in the model's own format.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.anthropic import FINISHES, Anthropic
from sse_chaos.core.dialects.dialect import (
    Fields,
    StreamError,
    as_list,
    as_map,
    at,
    by_status,
    words,
)
from sse_chaos.core.dialects.llm import SIGNATURE, Answer, Ask, LlmDialect, answers_in
from sse_chaos.core.dialects.openai_chat import OpenAiChat
from sse_chaos.core.framing.aws_eventstream import CHUNK, AwsFrame
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_ERRORS = {
    400: "Validation",
    403: "AccessDenied",
    404: "ResourceNotFound",
    429: "Throttling",
    500: "InternalServer",
    503: "ServiceUnavailable",
}
_FINISHES = FINISHES | {"content-filter": "content_filtered"}
_KINDS = {"messageStop": k.FINISH, "metadata": k.USAGE | k.DONE}
_METRICS = "amazon-bedrock-invocationMetrics"  # in the last chunk, whatever the model

# The formats of a chunk. An `Ask` names one as its endpoint, and none for Converse.
_NOVA = "nova"  # Converse's events, each under its name
_CHATS: dict[str, LlmDialect] = {each.name: each() for each in (Anthropic, OpenAiChat)}
# Models that only complete a text: a chunk of some text, and of why it ended.
_COMPLETIONS: dict[str, Callable[[str, str | None], dict[str, Any]]] = {
    "llama": lambda text, why: {"generation": text, "stop_reason": why},
    "mistral": lambda text, why: {"outputs": [{"text": text, "stop_reason": why}]},
}
_TEXT_KEYS = ("generation", "outputText", "completion", "text")
_REASON_KEYS = ("stop_reason", "completionReason", "finish_reason")

_Event = tuple[str, dict[str, Any]]
# A block's start if it has one, the deltas that fill it, and the whole of it.
_Block = tuple[dict[str, Any] | None, Iterator[dict[str, Any]], dict[str, Any]]


class Bedrock(LlmDialect):
    """The dialect of every stream of AWS's frames."""

    name = "bedrock"
    model_paths = ("/converse", "/converse-stream", "/invoke-with-response-stream")
    own_framing = "aws-eventstream"
    headers = {"X-Amzn-Bedrock-Content-Type": "application/json"}
    other_calls = (
        r"/count-tokens$|/async-invoke|/guardrail[-/]|-bidirectional-stream$|/foundation-models"
        # These models make no text, or have a format that no fixture writes.
        r"|/model/.*(embed|rerank|canvas|stability\.|titan|cohere\.).*/invoke[-a-z]*$"
    )

    _tool_block: Any = None  # its index; a stop does not say what it stops
    _chat: LlmDialect | None = None  # reads the chunks, once one has shown its format

    def recognises(self, event: Record, data: Fields) -> bool:
        return isinstance(event, AwsFrame)

    def kinds(self, event: Record) -> k.Kinds:
        if isinstance(event, AwsFrame) and event.is_error:
            return k.ERROR
        data = as_map(event.json)
        if event.name != CHUNK:
            return self._of_converse(event.name or "", data)
        return self._of_chunk(event, data) | (k.USAGE | k.DONE if _METRICS in data else k.NOTHING)

    def _of_converse(self, name: str, data: Fields) -> k.Kinds:
        index = data.get("contentBlockIndex")
        if name == "contentBlockDelta":
            delta = as_map(data.get("delta"))
            if "toolUse" in delta:
                return k.CALL_DELTA
            if at(delta, "reasoningContent", "text"):
                return k.REASONING
            return k.TEXT if delta.get("text") else k.NOTHING
        if name == "contentBlockStart" and at(data, "start", "toolUse"):
            self._tool_block = index
            return k.CALL_START
        if name == "contentBlockStop" and index is not None and index == self._tool_block:
            return k.CALL_DONE
        return _KINDS.get(name, k.NOTHING)

    def _of_chunk(self, event: Record, data: Fields) -> k.Kinds:
        if self._chat is None:
            shown = (each for each in _CHATS.values() if each.recognises(event, data))
            self._chat = next((type(each)(data) for each in shown), None)
        if self._chat is not None:
            return self._chat.kinds(event)
        for name, value in data.items():
            if kinds := self._of_converse(name, as_map(value)):
                return kinds
        said = as_map(next(iter(as_list(data.get("outputs"))), data))
        kinds = k.TEXT if any(map(said.get, _TEXT_KEYS)) else k.NOTHING
        return kinds | k.FINISH if any(map(said.get, _REASON_KEYS)) else kinds

    def error(self, error: StreamError) -> list[Message]:
        sort = f"{_ERRORS[error.status]}Exception"
        return [Message(event=sort[0].lower() + sort[1:], data={"message": error.text})]

    def http_error(self, status: int, message: str) -> Any:
        return {"__type": f"{by_status(_ERRORS, status)}Exception", "message": message}

    def usual_request(self, prompt: str) -> dict[str, Any]:
        return {"messages": [{"role": "user", "content": [{"text": prompt}]}]}

    def read(self, path: str, body: Fields) -> Ask | None:
        call = re.search(r"/model/(.+)/(converse|invoke)(-stream|-with-response-stream)?$", path)
        if call is None:
            return None
        turn = answers_in(as_list(body.get("messages")))
        endpoint = _format_of(call[1], body) if call[2] == "invoke" else ""
        return Ask(turn, bool(call[3]), endpoint=endpoint)

    def answer(self, answer: Answer, ask: Ask) -> Iterator[Message]:
        if not ask.endpoint:
            yield from (Message(event=name, data=data) for name, data in _converse(answer, ask))
            return
        chunks = _chunks(answer, ask)
        last = next(chunks)
        for following in chunks:
            yield Message(event=CHUNK, data=last)
            last = following
        tokens = answer.tokens
        metrics = {"inputTokenCount": tokens.input, "outputTokenCount": tokens.output}
        metrics |= {"invocationLatency": 1, "firstByteLatency": 1}
        yield Message(event=CHUNK, data=last | {_METRICS: metrics})

    def json_answer(self, answer: Answer, ask: Ask) -> Any:
        if chat := _CHATS.get(ask.endpoint):
            return chat.json_answer(answer, ask._replace(endpoint=""))
        if completion := _COMPLETIONS.get(ask.endpoint):
            return completion(answer.text, _stop_reason(answer))
        message = {"role": "assistant", "content": [whole for *_, whole in _blocks(answer, ask)]}
        whole = {"output": {"message": message}, "stopReason": _FINISHES[answer.finish]}
        return whole | _metadata(answer)


def _format_of(model: str, body: Fields) -> str:
    """By the body where it tells, since the model may be named by an ARN that says nothing."""
    if "anthropic_version" in body:
        return Anthropic.name
    if "messages" not in body:
        return "mistral" if "mistral" in model else "llama"
    is_nova = _NOVA in model or "schemaVersion" in body or "inferenceConfig" in body
    return _NOVA if is_nova else OpenAiChat.name


def _stop_reason(answer: Answer) -> str:
    return "length" if answer.finish == "length" else "stop"


def _chunks(answer: Answer, ask: Ask) -> Iterator[dict[str, Any]]:
    if chat := _CHATS.get(ask.endpoint):
        messages = chat.answer(answer, Ask(ask.turn, usage=False))
        # Bedrock passes on neither a ping nor `[DONE]`.
        yield from (m.data for m in messages if m.event != "ping" and isinstance(m.data, dict))
    elif completion := _COMPLETIONS.get(ask.endpoint):
        yield from (completion(word, None) for word in words(answer.text))
        yield completion("", _stop_reason(answer))
    else:
        yield from ({name: data} for name, data in _converse(answer, ask))


def _converse(answer: Answer, ask: Ask) -> Iterator[_Event]:
    yield "messageStart", {"role": "assistant"}
    for index, (start, deltas, _) in enumerate(_blocks(answer, ask)):
        block = {"contentBlockIndex": index}
        if start is not None:
            yield "contentBlockStart", {**block, "start": start}
        yield from (("contentBlockDelta", {**block, "delta": delta}) for delta in deltas)
        yield "contentBlockStop", block
    yield "messageStop", {"stopReason": _FINISHES[answer.finish]}
    yield "metadata", _metadata(answer)


def _blocks(answer: Answer, ask: Ask) -> Iterator[_Block]:
    if answer.reasoning:
        whole = {"reasoningText": {"text": answer.reasoning, "signature": SIGNATURE}}
        yield None, _thoughts(answer.reasoning), {"reasoningContent": whole}
    if answer.text:
        yield None, ({"text": word} for word in words(answer.text)), {"text": answer.text}
    for call_id, call in answer.calls_by_id(ask, "call_"):
        use = {"toolUseId": call_id, "name": call.name}
        deltas = ({"toolUse": {"input": piece}} for piece in call.pieces)
        yield {"toolUse": use}, deltas, {"toolUse": {**use, "input": call.value}}


def _thoughts(reasoning: str) -> Iterator[dict[str, Any]]:
    yield from ({"reasoningContent": {"text": word}} for word in words(reasoning))
    yield {"reasoningContent": {"signature": SIGNATURE}}


def _metadata(answer: Answer) -> dict[str, Any]:
    tokens = answer.tokens
    usage = {"inputTokens": tokens.input, "outputTokens": tokens.output}
    return {"usage": usage | {"totalTokens": tokens.total}, "metrics": {"latencyMs": 1}}
