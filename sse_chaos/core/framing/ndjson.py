"""Newline-delimited JSON: each line that is not blank is an unnamed event."""

import re

from sse_chaos.core.framing.framer import BOM, MAX_RECORD, Framer
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import EventRun, Record, Role

_USUAL_LINES = re.compile(rb"(?:[{\[].*+\n)++")


class NdjsonFramer(Framer):
    name = "ndjson"
    content_type = "application/x-ndjson"

    def __init__(self, limit: int = MAX_RECORD) -> None:
        super().__init__(limit)
        self._opening: bytes | None = b""  # the first bytes, while they may yet be a BOM

    def _take_usual(self, data: bytes, start: int, records: list[Record | EventRun]) -> int:
        found = _USUAL_LINES.match(data, start)
        if found is None or self._opening is not None or len(data) > self.limit:
            return start
        records.append(EventRun(found[0], found[0].count(b"\n"), "message", b"\n", Record))
        return found.end()

    def _find_end(self, data: bytes, start: int) -> int:
        if self._opening is not None:
            end = start + len(BOM) - len(self._opening)
            seen = self._opening + data[start:end]
            self._opening = seen if seen != BOM and BOM.startswith(seen) else None
            if seen == BOM:
                return end
        return data.find(b"\n", start) + 1 or -1

    def _record(self, raw: bytes, role: Role | None) -> Record:
        if role is not None:
            return Record(raw, role)
        if raw == BOM or raw.isspace():
            return Record(raw, Role.FILLER)
        return Record(raw, Role.EVENT, "message")

    def _spell(self, message: Message) -> bytes:
        return (message.text or "").encode() + b"\n"
