from collections.abc import Callable
from copy import deepcopy
from typing import Annotated, Any, Literal

from pydantic import Field

from sse_chaos.core.framing.aws_eventstream import AwsFrame
from sse_chaos.core.framing.message import compact_json
from sse_chaos.core.framing.record import NOT_JSON, Role, parse_json
from sse_chaos.core.rules.plan import InapplicableError, Plan
from sse_chaos.core.rules.rule import Draw, Resolved, StreamRule
from sse_chaos.core.rules.selectors import at_path
from sse_chaos.core.values import AnyCase, Json, OneOrMore, Word, at_most_one

Strategy = Literal["truncate", "malformed-json", "empty", "wrong-type", "invalid-utf8", "checksum"]


def _first_half(data: bytes) -> bytes:
    text = data.decode(errors="surrogateescape")
    return text[: len(text) // 2].encode(errors="surrogateescape")


def _malformed_json(data: bytes) -> bytes:
    """No JSON text ends in `,}`, and the braces still pair up."""
    data = data.rstrip()
    return (data[:-1] if data.endswith(b"}") else b"{" + data) + b",}"


def _invalid_utf8(data: bytes) -> bytes:
    """Inside the last string, if there is one, so that only the encoding is wrong."""
    before, quote, after = data.rpartition(b'"')
    return before + b"\xff" + quote + after if quote else data + b"\xff"


_STRATEGIES: dict[Strategy, Callable[[bytes], bytes]] = {
    "truncate": _first_half,
    "malformed-json": _malformed_json,
    "empty": lambda _: b"",
    "wrong-type": lambda _: b"<html><body><h1>502 Bad Gateway</h1></body></html>",
    "invalid-utf8": _invalid_utf8,
}


def _places(document: Any, path: str) -> list[tuple[Any, Any]]:
    """Each map or list at the path's end, with the key or the indexes of its last step."""
    above, dot, last = path.rpartition(".")
    places: list[tuple[Any, Any]] = []
    for holder in at_path(document, above) if dot else [document]:
        if isinstance(holder, dict):
            places.append((holder, last))
        elif isinstance(holder, list):
            # From the end, so that removing one item does not move the next.
            places += [(holder, index) for index in at_path([*range(len(holder))], last)[::-1]]
    return places


class Corrupt(StreamRule):
    """The event's data is damaged, or fields of its JSON are edited. Its framing stays valid."""

    example = "{fault: corrupt, eventType: token, onNth: 3, strategy: malformed-json}"
    finds = "An uncaught JSON error that stops the reader and leaves a spinner on the page."

    fault: Literal["corrupt"] = "corrupt"
    strategy: AnyCase[Strategy] = Field(
        "malformed-json",
        description="`truncate` keeps the first half; `wrong-type` sends HTML; `checksum` spoils"
        " only a binary frame's checksum.",
    )
    set: Annotated[dict[Word, Json], Field(min_length=1)] | None = Field(
        None,
        description="In place of a strategy: dotted paths as in `json`, and their new values,"
        " such as `{response.output: null}`.",
    )
    unset: OneOrMore[Word] | None = Field(None, description="Dotted paths to remove.")

    _strategy_or_set = at_most_one("strategy", "set")
    _strategy_or_unset = at_most_one("strategy", "unset")

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        outgoing = plan.require_outgoing()
        if outgoing.record.role is not Role.EVENT:
            raise InapplicableError("a comment has no data")
        if self.strategy == "checksum":
            if not isinstance(outgoing.record, AwsFrame):
                raise InapplicableError("the record has no checksum")
            outgoing.record = outgoing.record.with_wrong_checksum()
            return {"strategy": self.strategy}
        data = outgoing.record.data_bytes
        edits = [*(self.set or ()), *(self.unset or ())]
        spoiled = self._edited(data) if edits else _STRATEGIES[self.strategy](data)
        if spoiled == data:
            raise InapplicableError("the data would not change")
        outgoing.record = outgoing.record.with_data(spoiled)
        return {"paths": edits} if edits else {"strategy": self.strategy}

    def _edited(self, data: bytes) -> bytes:
        """A map gains a key that it lacks, but nothing above that key is made."""
        document = parse_json(data)
        if document is NOT_JSON:
            raise InapplicableError("the data is not JSON")
        before, found = compact_json(document), False
        for path, value in (self.set or {}).items():
            for holder, key in _places(document, path):
                holder[key], found = deepcopy(value), True
        for path in self.unset or ():
            for holder, key in _places(document, path):
                if isinstance(holder, list) or key in holder:
                    del holder[key]
                    found = True
        if not found:
            raise InapplicableError("the data has no such path")
        after = compact_json(document)
        # Half a surrogate pair can only be written as its escape.
        return data if after == before else after.encode(errors="backslashreplace")
