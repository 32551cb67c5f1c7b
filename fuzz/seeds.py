"""Where each search starts, and the words that its mutations may put in."""

import json
import re

import yaml
from h2.connection import H2Connection

from sse_chaos.core.framing import BOM, FRAMERS
from sse_chaos.core.framing.message import Message
from sse_chaos.core.profile.schema import json_schema
from sse_chaos.profiles import ready_profiles
from tests.support.sockets import BINARY, CONT, PING, Deflater


def _socket(masked: bool) -> bytes:
    """Short frames. A mask of zeros lets a mutation see the payload."""
    deflate = Deflater()
    frames = [
        (0x81, b'42["token",{"type":"a"}]'),
        (BINARY, b"\xf7\xf6"),
        (0x80 | PING, b"?"),
        (0x80 | CONT, b":"),
        *((0xC1, deflate(text)) for text in (b'{"event":"again again"}', b"2", b"again")),
        (0x88, b"\x03\xe8"),
    ]
    return b"".join(bytes([a, masked << 7 | len(b)]) + bytes(4 * masked) + b for a, b in frames)


_STREAMS = {
    "sse": [
        b"event: token\nid: 1\ndata: a\n\n: ping\n\nretry: 5\n\ndata:b\ndata\n\n",
        BOM + b"data: a\r\n\r\n:\r\ndata: b\r\rdata: c\r\n\r",
    ],
    "ndjson": [b'{"a": 1}\n\n[2]\r\n 3', BOM + b"1\n"],
    "json-array": [b'[{"a": ["]", "\\""]},\r\n1, "x" ,[[]],null]\n', BOM + b" [ ] "],
    "aws-eventstream": [
        *FRAMERS["aws-eventstream"].spell_lazily(
            Message(event=name, data={"a": 1}) for name in ("chunk", "metadata", "anException")
        ),
        b"\x1a\x01a\x00\x01b\x04abcd\x0b:error-code\x07\x00\x02no{}",
    ],
}
_STREAM_WORDS = [BOM, *b'data data: event: id: true {} [] \\"'.split(), b"\r\n", b"\n\n", b"\r\r"]
_PROFILES = [
    """seed: 1
claim: abc
rules:
- &a {fault: inject, send: [{data: {a: [1, no]}, id: 010}, {comment: c}, {base64: /w==}]}
- {<<: *a, name: b, when: instead, json: {a: "*"}, on_nth: [1, 2]}
- {fault: reorder, behind: {kind: done}, probability: 99%}
""",
    """rules:
- {fault: reframe, newline: cr, bom: true, multiline: true, ids: true, noSpace: true}
- {fault: truncate, at: field, end: none, everyNth: 2}
- {fault: stall, ms: 5, heartbeatMs: 2, queryParams: {a: 1}}
- {fault: headers, requestHeaders: {A: ~}, requestJson: {a.0: 1}}
- {fault: respond, status: 503, bodyJson: {a: 1.5}, method: post}
""",
    """extends: split-utf8
sse: {drops: [{urlPattern: /chat*$, firstN: 1}], closes: [{afterMs: 5e-1}]}
framings: [{hostname: "*", framing: ndjson}]
fixtures:
- {events: [{event: a, data: "1", retry: 2, waitMs: 3}, {raw: x}], contentType: application/json}
- llm: {dialect: anthropic, reasoning: Hm., text: Hi there, toolCall: {name: f, arguments: {a: 1}}}
""",
]
_YAML_WORDS = [
    "&a ",
    "*a",
    "<<: ",
    "!!str ",
    "---\n",
    "? ",
    "|\n",
    "1e999",
    "\\ud800",
    "\\0",
    "null",
]

_TARGETS = [
    b"api.localhost:443",
    b"http://u:p@A.wild.localhost.:8080",
    b"https://[::1]",
    b"127.0.0.2:80",
    b"*.b.localhost:1=http://localhost:2/base",
    b"Basic bWluZTp4",
]
_TARGET_WORDS = b"localhost .wild api. :// http https [ ] :: 0x7f *. xn-- %2e :443 @ =".split()
_CONNECT = b"CONNECT api.localhost:443 HTTP/1.1\r\nHost: a\r\n\r\n"
_GET = (
    b"GET http://api.localhost/a HTTP/1.1\r\nHost: b\r\nUpgrade: h2c\r\nConnection: upgrade\r\n\r\n"
)
_POST = b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"


def _http2_requests() -> bytes:
    client = H2Connection()
    client.initiate_connection()
    head = [(":method", "POST"), (":scheme", "http"), (":path", "/"), (":authority", "a")]
    for stream_id in (1, 3, 5):
        client.send_headers(stream_id, head)
        client.send_data(stream_id, b"hello", end_stream=stream_id == 1)
    client.send_headers(3, [("x-sum", "1")], end_stream=True)
    client.increment_flow_control_window(9, 3)
    client.reset_stream(5)
    client.ping(bytes(8))
    client.close_connection()
    return client.data_to_send()


def inputs(target: str) -> list[bytes]:
    if target == "websocket":
        return [bytes([kind, kind]) + _socket(bool(kind & 1)) for kind in (2, 3, 6, 7, 42, 255)]
    if target == "forward":
        return _TARGETS
    if target == "port":
        said = [_GET + _POST, _http2_requests(), b"\x16\x03\x01\0\4\1\0\0\0"]
        return [
            size + way + data
            for size in (b"\6", b"\xff")
            for way in (b"", _CONNECT)
            for data in said
        ]
    if target != "profile":
        return [how + stream for stream in _STREAMS[target] for how in (b"\0\x08", b"\x1f\xe4")]
    texts = _PROFILES + [json.dumps(yaml.safe_load(text)) for text in _PROFILES]
    ready = [re.sub(rb"#.*\n", b"", path.read_bytes()) for path in ready_profiles().values()]
    return [text.encode() for text in texts] + ready


def words(target: str) -> list[bytes]:
    if target in ("forward", "port"):
        return [*_TARGET_WORDS, _CONNECT, b"Content-Length: 1\r\n", b"Upgrade: websocket\r\n"]
    if target != "profile":
        return _STREAM_WORDS
    names = re.findall(r'"([a-z][\w-]*)"', json.dumps(json_schema()))
    return [word.encode() for word in sorted({*names, *_YAML_WORDS})]
