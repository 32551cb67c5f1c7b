"""What must hold of each framer for any bytes. An input's first two bytes choose how to cut it."""

import json
import re
import struct
from contextlib import suppress
from zlib import crc32

from botocore.eventstream import EventStreamBuffer, EventStreamMessage, ParserError

from sse_chaos.core.framing import BOM, FRAMERS, MAX_RECORD, FramingName
from sse_chaos.core.framing.record import EventRun, Record, Role

Event = tuple[str | None, bytes]


def check_sse(fuzzed: bytes) -> None:
    data, records = check_framing("sse", fuzzed)
    assert _events(records) == standard_events(data)
    for record in records:
        if record.role is Role.EVENT:
            changed = record.with_data(b" new\ndata").raw
            assert standard_events(b"\n" + changed) == [(record.name, b" new\ndata")]


def check_ndjson(fuzzed: bytes) -> None:
    data, records = check_framing("ndjson", fuzzed)
    lines = data.removeprefix(BOM).split(b"\n")[:-1]
    wanted = [("message", line.removesuffix(b"\r")) for line in lines if line.strip()]
    assert _events(records) == wanted


def check_json_array(fuzzed: bytes) -> None:
    data, records = check_framing("json-array", fuzzed)
    items = _items(data)
    if items is None:
        return
    assert [_items(b"[%b]" % element) for _, element in _events(records)] == [[i] for i in items]
    # Each element goes 0 to 3 times, and the array must still be well formed.
    framer, sent, wanted, pending = FRAMERS["json-array"](), b"", [], iter(items)
    for place, record in enumerate(framer.feed(data) + framer.finish()):
        times = 1
        if record.role is Role.EVENT:
            times = fuzzed[1] >> place % 4 * 2 & 3
            wanted += [next(pending)] * times
        sent += b"".join(framer.lead(record) + record.raw for _ in range(times))
    assert _items(sent) == wanted


def check_aws_eventstream(fuzzed: bytes) -> None:
    """Few inputs have right checksums, so each is also tried as the inside of two frames."""
    inside = fuzzed[3:]
    headers = min(fuzzed[2], len(inside)) if inside else 0
    sizes = struct.pack(">II", len(inside) + 16, headers)
    frame = sizes + crc32(sizes).to_bytes(4) + inside
    frame += crc32(frame).to_bytes(4)
    for each in (fuzzed, fuzzed[:2] + 2 * frame + inside):
        data, records = check_framing("aws-eventstream", each)
        theirs = botocore_messages(data)
        assert [len(r.raw) for r in records[: len(theirs)]] == [
            message.prelude.total_length for message in theirs
        ]
        for record, message in zip(records, theirs, strict=False):
            if isinstance(name := message.headers.get(":event-type"), str):
                assert record.name == (None if name == "comment" else name or "message")
            changed = record.with_data(b"new")
            [again] = botocore_messages(changed.raw)
            assert (again.headers, changed.data_bytes) == (message.headers, b"new")
            assert record.name == "chunk" or record.data_bytes == message.payload


def botocore_messages(data: bytes) -> list[EventStreamMessage]:
    """What AWS's own parser reads, up to its first error."""
    buffer, messages = EventStreamBuffer(), []
    buffer.add_data(data)
    with suppress(ParserError, LookupError, ValueError, struct.error):
        for message in buffer:
            messages.append(message)
    return messages


def check_framing(framing: FramingName, fuzzed: bytes) -> tuple[bytes, list[Record]]:
    """No byte changes, memory keeps to the limit, and where the cuts fall makes no difference."""
    size, small_limit, data = fuzzed[0] % 32 + 1, fuzzed[1] + 3, fuzzed[2:]
    pieces = [data[start : start + size] for start in range(0, len(data), size)]
    for limit in (small_limit, MAX_RECORD):
        whole, cut = _frame(framing, limit, [data]), _frame(framing, limit, pieces)
        assert _selectable(whole) == _selectable(cut)
        in_runs = FRAMERS[framing](limit)
        runs = [*in_runs.feed_in_runs(data), *in_runs.finish()]
        counted = sum(r.left if isinstance(r, EventRun) else r.role is Role.EVENT for r in runs)
        assert counted == len(_events(whole))
    return data, whole


def _frame(framing: FramingName, limit: int, pieces: list[bytes]) -> list[Record]:
    framer, records = FRAMERS[framing](limit), []
    for piece in pieces:
        records += framer.feed(piece)
        assert len(framer.unfinished) <= limit
    records += framer.finish()
    assert b"".join(record.lead + record.raw for record in records) == b"".join(pieces)
    assert all(len(record.raw) <= limit for record in records if record.role is Role.EVENT)
    return records


def _selectable(records: list[Record]) -> list[object]:
    return [
        record.role if record.role is Role.OVERSIZE else (record.name, record.lead, record.raw)
        for record in records
        if record.role in (Role.EVENT, Role.COMMENT, Role.OVERSIZE)
    ]


def _events(records: list[Record]) -> list[Event]:
    return [(record.name, record.data_bytes) for record in records if record.role is Role.EVENT]


def standard_events(stream: bytes) -> list[Event]:
    """The WHATWG algorithm, kept apart from the framer, as (type, data) pairs."""
    events: list[Event] = []
    name, data = b"", list[bytes]()
    for line in re.split(rb"\r\n|\r|\n", stream.removeprefix(BOM))[:-1]:
        field, _, value = line.partition(b":")
        if not line:
            if data:
                events.append((name.decode(errors="replace") or "message", b"\n".join(data)))
            name, data = b"", []
        elif field == b"event":
            name = value.removeprefix(b" ")
        elif field == b"data":
            data.append(value.removeprefix(b" "))
    return events


def _items(data: bytes) -> list[str] | None:
    """A JSON array's items, each written out again; None for anything else."""
    try:
        value = json.loads(data.decode("utf-8-sig"))
        return [json.dumps(item) for item in value] if isinstance(value, list) else None
    except (ValueError, RecursionError):
        return None
