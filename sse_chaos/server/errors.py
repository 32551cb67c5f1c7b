"""The error that becomes an HTTP answer. All such answers have one shape."""

from collections.abc import Mapping, Sequence

from sse_chaos.core.redaction import TextRedaction
from sse_chaos.server.shapes import Failure, Mistake

_masked = TextRedaction().text


class HttpError(Exception):
    """A refusal or a failure, with the status and the body to answer with. Secrets are masked."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        details: Sequence[Mistake] = (),
        headers: Mapping[str, str] = {},
    ) -> None:
        message = _masked(message)
        details = [
            {**m, "key": _masked(m["key"]), "message": _masked(m["message"])} for m in details
        ]
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers
        self.body: Failure = {"error": {"code": code, "message": message, "details": [*details]}}


def out_of_memory(what: str, advice: str = "") -> HttpError:
    message = f"the proxy has no memory free for {what}; {advice}raise --max-memory"
    return HttpError(503, "out_of_memory", message)
