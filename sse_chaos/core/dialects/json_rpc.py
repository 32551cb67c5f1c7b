"""What the dialects that are built on JSON-RPC 2.0 share."""

from typing import Any

from sse_chaos.core.dialects.dialect import Fields, StreamError, as_id, at

_INTERNAL_ERROR = -32603


def is_json_rpc(data: Fields) -> bool:
    return data.get("jsonrpc") == "2.0"


def response(error: StreamError, /, **outcome: Any) -> dict[str, Any]:
    """A response to the call that the stream is answering. A client ignores any other."""
    call_id = _call_id(error)
    call_id = call_id if type(call_id) is int else as_id(call_id) or None
    return {"jsonrpc": "2.0", "id": call_id, **outcome}


def result(call_id: int, value: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": call_id, "result": value}


def error_response(error: StreamError) -> dict[str, Any]:
    return response(error, error={"code": _INTERNAL_ERROR, "message": error.text})


def _call_id(error: StreamError) -> Any:
    if is_json_rpc(error.request) and "id" in error.request:
        return error.request["id"]
    # On a GET stream, the call was made in another request, and only an event can name it.
    if "method" not in error.event:
        return error.event.get("id")
    return at(error.event, "params", "progressToken")  # MCP's SDKs use the call's id for it
