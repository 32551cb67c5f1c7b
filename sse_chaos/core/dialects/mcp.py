"""The Model Context Protocol, over streamable HTTP and over the older SSE transport."""

from collections.abc import Sequence

from sse_chaos.core.dialects import json_rpc
from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import Dialect, Fields, FixedReply, StreamError, at, words
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "sse-chaos", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "answer", "inputSchema": {"type": "object"}}]},
}
_NO_SUCH_METHOD = {"code": -32601, "message": "Method not found"}


class Mcp(Dialect):
    """A server's JSON-RPC messages: notifications while a call runs, then its response."""

    name = "mcp"
    marks = ('jsonrpc"',)
    session_headers = ("mcp-session-id", "mcp-protocol-version")  # a session's id is no login
    fixed_method = "tools/call"
    type_key = "method"
    types = {"notifications/progress": k.CALL_DELTA, "ping": k.PING}
    paths = {"error": k.ERROR}
    common_names = True

    def recognises(self, event: Record, data: Fields) -> bool:
        return json_rpc.is_json_rpc(data)

    def recognises_request(self, body: Fields) -> bool:
        return json_rpc.is_json_rpc(body)

    def other_kinds(self, name: str, data: Fields) -> k.Kinds:
        """Only a tool's result has a list as its `content`."""
        if not isinstance(content := at(data, "result", "content"), list):
            return k.DONE if "result" in data else k.NOTHING
        kinds = k.DONE | k.CALL_DONE | (k.ERROR if data["result"].get("isError") else k.NOTHING)
        return kinds | k.TEXT if any(at(block, "text") for block in content) else kinds

    def error(self, error: StreamError) -> list[Message]:
        return [Message(event="message", data=json_rpc.error_response(error))]

    def failed_result(self, error: StreamError) -> list[Message]:
        content = [{"type": "text", "text": error.text}]
        result = {"resultType": "complete", "content": content, "isError": True}
        return [Message(event="message", data=json_rpc.response(error, result=result))]

    def fixed_answer(self, text: str, call_id: int = 1) -> list[Message]:
        """Progress for each word, then the tool's result. The ids let a client resume."""
        notice = {"jsonrpc": "2.0", "method": "notifications/progress"}
        sent = [
            notice | {"params": {"progressToken": call_id, "progress": done}}
            for done, _ in enumerate(words(text), start=1)
        ]
        sent.append(json_rpc.result(call_id, {"content": [{"type": "text", "text": text}]}))
        return [Message(event="message", id=str(n), data=data) for n, data in enumerate(sent, 1)]

    def fixed_replies(self, call_ids: Sequence[int]) -> list[FixedReply]:
        """A server with one tool, which has no stream but a call's."""
        replies = [
            FixedReply({"method": "GET", "hasHeaders": {"Last-Event-ID": None}}, 405),
            FixedReply({"method": "POST", "bodyContains": "notifications/"}, 202),
        ]
        for call_id in call_ids:
            bodies = {method: json_rpc.result(call_id, each) for method, each in _RESULTS.items()}
            bodies["server/discover"] = {"jsonrpc": "2.0", "id": call_id, "error": _NO_SUCH_METHOD}
            replies += [
                FixedReply({"requestJson": {"method": method, "id": call_id}}, 200, body)
                for method, body in bodies.items()
            ]
        return replies
