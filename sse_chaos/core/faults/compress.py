import zlib
from typing import Literal

from multidict import CIMultiDict
from pydantic import Field

from sse_chaos.core.rules.answer_rule import AnswerRule
from sse_chaos.core.rules.plan import InapplicableError
from sse_chaos.core.rules.request_plan import RequestPlan
from sse_chaos.core.rules.rule import Draw, Resolved

_MOST_HELD = 4 << 20  # compressed bytes that wait for the answer's end


class _GzipEncoder:
    def __init__(self, flush: bool) -> None:
        self._flush = flush
        self._deflater = zlib.compressobj(1, wbits=zlib.MAX_WBITS | 16)
        self._held = bytearray()

    def pack(self, data: bytes) -> bytes:
        self._held += self._deflater.compress(data)
        return self._release() if self._flush or len(self._held) >= _MOST_HELD else b""

    def end(self, *, clean: bool) -> bytes:
        """What is still held goes out before a failure too, but without gzip's trailer."""
        if clean:
            return self._release(zlib.Z_FINISH)
        return b"" if self._flush else self._release()

    def _release(self, mode: int = zlib.Z_SYNC_FLUSH) -> bytes:
        held, self._held = self._held, bytearray()
        return bytes(held) + self._deflater.flush(mode)


class Compress(AnswerRule):
    """The response is compressed with gzip, as a gateway might do."""

    example = "{fault: compress, urlPattern: /chat, flush: false}"
    finds = "A client that cannot read gzip, or that times out behind a gateway that buffers."

    fault: Literal["compress"] = "compress"
    flush: bool = Field(True, description="If false, nothing is sent until the response ends.")

    def unfit_for_sockets(self) -> str | None:
        return "a WebSocket has no body to compress"

    def recodes(self, request_headers: CIMultiDict[str]) -> bool:
        """True if the request accepts gzip. One with no `Accept-Encoding` accepts any coding."""
        offers = ",".join(request_headers.getall("Accept-Encoding", ["*"])).lower().split(",")
        weights = dict("".join(offer.split()).partition(";q=")[::2] for offer in offers)
        weight = weights.get("gzip", weights.get("x-gzip", weights.get("*", "0")))
        return not weight or bool(weight.strip("0."))

    def apply(self, plan: RequestPlan, draw: Draw) -> Resolved:
        answer = plan.require_answer()
        headers = answer.headers
        coding = ",".join(headers.getall("Content-Encoding", ())).strip().lower()
        if not answer.has_body:
            raise InapplicableError("the answer has no body")
        if coding not in ("", "identity"):
            raise InapplicableError("the answer is compressed already")
        if "Content-Range" in headers:
            raise InapplicableError("the answer is a range of bytes")
        if not self.recodes(answer.request_headers):
            raise InapplicableError("the request's Accept-Encoding does not allow gzip")
        answer.encoder = _GzipEncoder(self.flush)
        headers.popall("Content-Length", None)
        headers["Content-Encoding"] = "gzip"
        headers.add("Vary", "Accept-Encoding")
        return {"flush": self.flush}
