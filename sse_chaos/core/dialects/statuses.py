"""What an HTTP status says in the body of a provider's error."""

from sse_chaos.core.dialects.dialect import ErrorName, StreamError

ERROR_OF_STATUS: dict[int, ErrorName] = {429: "rate-limit", 503: "overloaded", 529: "overloaded"}


def status_text(status: int) -> str:
    if status in ERROR_OF_STATUS or status >= 500:
        return StreamError(ERROR_OF_STATUS.get(status, "server")).text
    return f"The request was refused with the status {status}."
