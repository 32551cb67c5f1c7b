"""AWS's binary frames, written apart from the framer and read by botocore."""

import base64
import json
import struct
from zlib import crc32

from botocore.eventstream import EventStreamBuffer

FRAMES = "application/vnd.amazon.eventstream"


def frame(name, payload, sort="event", more=b""):
    """`more` is headers that go first, as bytes."""
    payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    headers = more
    for key, value in ((f":{sort}-type", name), (":message-type", sort)):
        headers += struct.pack(f">B{len(key)}sBH", len(key), key.encode(), 7, len(value))
        headers += value.encode()
    data = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    data += struct.pack(">I", crc32(data)) + headers + payload
    return data + struct.pack(">I", crc32(data))


def chunk_frame(value):
    text = json.dumps(value, ensure_ascii=False)
    return frame("chunk", {"bytes": base64.b64encode(text.encode()).decode(), "p": "abcd"})


def delta(text):
    event = {"contentBlockIndex": 0, "delta": {"text": text}, "p": "abc"}
    return frame("contentBlockDelta", json.dumps(event, ensure_ascii=False).encode())


def decoded(data):
    """Each whole frame's type and payload. A wrong checksum raises."""
    buffer = EventStreamBuffer()
    buffer.add_data(data)
    return [
        (each.headers[f":{each.headers[':message-type']}-type"], each.payload) for each in buffer
    ]


def inside(payload):
    return base64.b64decode(json.loads(payload)["bytes"])
