"""Random streams and rules, for property tests."""

import json

from hypothesis import strategies as st

_SSE_PIECES = [
    *(b"\n", b"\n", b"\n\n", b"\r", b"\r\r", b"\r\n", b"\r\n\r\n"),
    *(b"data: ", b"data:", b"data", b"event: token\n", b"event:done\r\n", b"id: 7\n", b"retry: 5"),
    *(b":", b": ping\n", b" ", b"x", b'{"a": [1, "b,"]}', "é☃".encode(), b"\xff", b"\xef\xbb"),
    *(b"\xef\xbb\xbf", b"data: x\n\n", b"event: token\ndata: {}\n\n", b"data: y\r\n\r\n"),
]
_JSON_PIECES = [
    *(b"[", b"]", b"{", b"}", b",", b'"', b"\\", b" ", b"\n", b"\r\n", b"1", b"\xef\xbb\xbf"),
    *(b'{"a":"]}\\""}', b'{"a":1},', b"[2],", "é".encode(), b"\xff"),
]


def _soup(pieces):
    return st.lists(st.sampled_from(pieces), max_size=30).map(b"".join)


json_values = st.recursive(
    st.none() | st.integers(0, 99) | st.text('é"\\{}[],a\u2028', max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text('a"}', max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)
json_arrays = st.builds(
    lambda values, indent: json.dumps(values, indent=indent, ensure_ascii=False).encode(),
    st.lists(json_values, max_size=8),
    st.none() | st.just(1),
)
sse_streams = _soup(_SSE_PIECES)
framed_streams = st.one_of(
    st.tuples(st.just("sse"), sse_streams),
    st.tuples(st.just("sse"), sse_streams.map(lambda s: b"data: a\n\n" * 4 + s)),
    st.tuples(st.just("ndjson"), _soup(_JSON_PIECES)),
    st.tuples(st.just("json-array"), _soup(_JSON_PIECES).map(lambda s: b"[" + s) | json_arrays),
)
cuts = st.lists(st.integers(0, 400), max_size=12)

_RECORDS = [{"event": "token", "data": {"n": "1e3"}}, {"comment": "hi"}]
STREAM_FAULTS = [
    {"fault": "drop"},
    {"fault": "delay", "delayMs": 30, "jitterMs": 20},
    {"fault": "split", "at": ["random", "utf8", "crlf", "field", "blank-line"]},
    {"fault": "split", "size": 7},
    {"fault": "truncate", "at": "random"},
    {"fault": "truncate", "keep": "40%", "end": "none"},
    {"fault": "close", "end": "reset"},
    {"fault": "close", "when": "before"},
    {"fault": "stall", "ms": 50, "heartbeatMs": 20},
    {"fault": "corrupt", "strategy": "truncate"},
    {"fault": "corrupt", "strategy": "invalid-utf8"},
    {"fault": "duplicate", "copies": 2},
    {"fault": "reorder", "by": 2},
    {"fault": "reorder", "behind": {"eventType": "done"}},
    {"fault": "coalesce", "count": 3},
    {"fault": "inject", "send": _RECORDS},
    {"fault": "inject", "send": _RECORDS, "when": "instead"},
    {"fault": "error", "when": "before"},
    {"fault": "reframe", "newline": "crlf", "bom": True, "multiline": True, "ids": True},
    {"fault": "reframe", "newline": "cr", "noSpace": True, "unknownField": True, "padTo": 60},
]
_SELECTORS = [{}, {}, {"eventType": "token"}, {"kind": ["comment", "raw"]}, {"dataContains": "a"}]
_COUNTS = [{}, {}, {"onNth": [1, 3]}, {"everyNth": 2}, {"firstN": 2}, {"afterN": 1}, {"limit": 1}]
_CHANCES = [{}, {"probability": 0.5}, {"probability": 0.2}]


def rules_of(faults):
    parts = st.tuples(*map(st.sampled_from, (faults, _SELECTORS, _COUNTS, _CHANCES)))
    return st.lists(parts.map(lambda p: p[0] | p[1] | p[2] | p[3]), min_size=1, max_size=5)


rules = rules_of(STREAM_FAULTS)
