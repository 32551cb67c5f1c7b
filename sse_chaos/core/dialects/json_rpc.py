"""What the dialects that are built on JSON-RPC 2.0 share."""

from typing import Any

from sse_chaos.core.dialects.dialect import ERROR_TEXT, ErrorName, ErrorPlace, Fields, as_id, at

_INTERNAL_ERROR = -32603


def is_json_rpc(data: Fields) -> bool:
    return data.get("jsonrpc") == "2.0"


def response(place: ErrorPlace, **outcome: Any) -> dict[str, Any]:
    """A response to the call that the stream is answering. A client ignores any other."""
    call_id = _call_id(place)
    call_id = call_id if type(call_id) is int else as_id(call_id) or None
    return {"jsonrpc": "2.0", "id": call_id, **outcome}


def result(call_id: int, value: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": call_id, "result": value}


def error_response(error: ErrorName, place: ErrorPlace) -> dict[str, Any]:
    return response(place, error={"code": _INTERNAL_ERROR, "message": ERROR_TEXT[error]})


def _call_id(place: ErrorPlace) -> Any:
    if is_json_rpc(place.request) and "id" in place.request:
        return place.request["id"]
    # On a GET stream, the call was made in another request, and only an event can name it.
    if "method" not in place.event:
        return place.event.get("id")
    return at(place.event, "params", "progressToken")  # MCP's SDKs use the call's id for it
