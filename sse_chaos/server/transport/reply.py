"""A whole answer that the proxy gives in its own name."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from sse_chaos.server.errors import HttpError
from sse_chaos.server.transport.messages import Headers, Responder


@dataclass
class Reply:
    body: bytes = b""
    content_type: str | None = None
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def text(cls, text: str, media_type: str, headers: dict[str, str] | None = None) -> "Reply":
        return cls(text.encode(), f"{media_type}; charset=utf-8", headers=headers or {})

    @classmethod
    def json(cls, data: Any, status: int = 200) -> "Reply":
        return cls(json.dumps(data).encode(), "application/json", status)

    @classmethod
    def failure(cls, error: HttpError) -> "Reply":
        return replace(cls.json(error.body, error.status), headers={**error.headers})

    async def send(self, responder: Responder) -> None:
        head = Headers(self.headers)
        if self.content_type is not None:
            head["Content-Type"] = self.content_type
        if self.status != 204:
            head["Content-Length"] = str(len(self.body))
        responder.start(self.status, head)
        responder.write(self.body)
        await responder.end()
