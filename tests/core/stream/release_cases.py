"""Seeded random profiles and streams, and a digest of what the proxy makes of each.

`release_digests.txt` is this file's output in a checkout of a265305, made with
`PYTHONPATH=. python path/to/release_cases.py 1000`. A change to the cases needs that run again.
The cases leave out what that release got wrong: stream-level faults that fall due together, a
dialect that first shows after the third event, and heartbeats that went missing whenever the proxy
had read ahead into a record past the size limit.
"""

import hashlib
import json
import random
import sys

from tests.support.offline import cut, ruleset_of, run_with

_CHUNK = b'data: {"object":"chat.completion.chunk","choices":[{"index":0,"delta":%b}]}\n\n'
_EVENTS = [
    *(b'event: token\ndata: {"a":%d}\n\n', b"id: %d\nevent:token\ndata: a\n\n", b": %d\n\n"),
    *(b"event: done\ndata: [%d]\nid: 4\0\n\n", b"data: a\ndata: %d\n\n", b"retry: %d\n\n"),
    *('data:{"é": "☃,", "n": %d}\r\n\r\n'.encode(), b"data: %d\r\r", b'data: {"a":NaN,"n":%d}\n\n'),
]
_NOISE = [
    *(b"\n", b"\n\n", b"\r", b"\r\n", b"data: ", b"data", b":", b"x", b"\xff", b"\xef\xbb\xbf"),
    *(b"[", b"]", b",", b'{"a":1}', b'"', b'{"a":"\\ud800"}', b'{"a":1%b}' % (b"0" * 30)),
]
_SEND = [{"event": "token", "data": {"n": 1}}, {"comment": "hi"}, {"raw": "data: x"}]
_FAULTS = [
    {"fault": "drop"},
    {"fault": "delay", "delayMs": 30, "jitterMs": 20},
    {"fault": "split", "at": ["random", "utf8", "crlf", "field", "blank-line", "middle", 9]},
    {"fault": "split", "size": 7},
    {"fault": "truncate", "at": "field", "end": "abort"},
    {"fault": "truncate", "keep": "40%", "end": "none"},
    {"fault": "close", "end": "reset"},
    {"fault": "close", "when": "before"},
    {"fault": "stall", "ms": 50, "heartbeatMs": 20},
    {"fault": "stall", "when": "after"},
    *({"fault": "corrupt", "strategy": s} for s in ("truncate", "malformed-json", "empty")),
    {"fault": "duplicate", "copies": 2},
    {"fault": "reorder", "by": 2},
    {"fault": "reorder", "behind": {"kind": "done"}},
    {"fault": "coalesce", "count": 3, "maxWaitMs": 40},
    *({"fault": "inject", "send": _SEND, "when": when} for when in ("before", "instead", "after")),
    {"fault": "error", "error": "server"},
    {"fault": "reframe", "newline": "crlf", "bom": True, "multiline": True, "ids": True},
    {"fault": "reframe", "newline": "cr", "noSpace": True, "unknownField": True, "padTo": 60},
]
_SELECTORS = [
    *({}, {}, {"eventType": "token"}, {"eventType": ["message", "d*"]}, {"dataContains": "a"}),
    *({"kind": ["comment", "raw"]}, {"kind": "text_delta"}, {"json": {"a": "*"}}),
]
_COUNTS = [{}, {"onNth": [1, 3, 64]}, {"everyNth": 5}, {"firstN": 2}, {"afterN": 9}, {"limit": 3}]
_CHANCES = [{}, {"probability": 0.5}, {"probability": 0.05}]
_ONCE = [[], [], [{"fault": "replay", "last": 4}], [{"fault": "close", "afterMs": 105}]]


def _stream(dice):
    """A framing, and bytes in it."""
    shape = dice.choice(["sse", "sse", "chat", "ndjson", "json-array"])
    count = dice.choice([3, 10, 80])
    noise = b"".join(dice.choices(_NOISE, k=dice.choice([0, 0, 8])))
    if shape == "sse":
        runs = [(dice.choice(_EVENTS), dice.randint(1, count)) for _ in range(dice.randint(1, 4))]
        return shape, noise + b"".join(text % n for text, size in runs for n in range(size)) + noise
    if shape == "chat":
        deltas = [b'{"role":"assistant"}', *[b'{"content":"a"}'] * count]
        return "sse", b"".join(_CHUNK % delta for delta in deltas) + b"data: [DONE]\n\n"
    values = [b'{"a":%d}' % n for n in range(count)]
    if shape == "ndjson":
        return shape, noise + dice.choice([b"\n", b"\r\n"]).join(values) + noise
    return shape, b"[" + b",\n".join(values) + noise + b"]"


def digest(case):
    """Of two attempts: the bytes, when each left, the log, the ending and the rules' counts."""
    dice = random.Random(case)
    framing, data = _stream(dice)
    parts = (_FAULTS, _SELECTORS, _COUNTS, _CHANCES)
    rules = [
        {key: value for part in parts for key, value in dice.choice(part).items()}
        for _ in range(dice.randint(0, 4))
    ]
    ruleset = ruleset_of(*rules, *dice.choice(_ONCE), seed=case)
    beats = any("heartbeatMs" in rule for rule in rules)
    limit, results = 40 if dice.random() < 0.3 and not beats else 1 << 20, []
    for _ in range(2):
        chunks = cut(data, [dice.randrange(10_000) for _ in range(dice.choice([0, 6]))])
        outcome = run_with(ruleset, chunks, framing, limit)
        sent = dict.fromkeys(outcome.times, "")
        for time, chunk in zip(outcome.times, outcome.chunks, strict=True):
            sent[time] += chunk.hex()
        results.append([sent, outcome.log, outcome.end.how, outcome.end.by_fault])
    results.append([(rule["matched"], rule["fired"]) for rule in ruleset.report()])
    return hashlib.sha256(json.dumps(results, sort_keys=True).encode()).hexdigest()[:8]


if __name__ == "__main__":
    sys.stdout.writelines(digest(case) + "\n" for case in range(int(sys.argv[1])))
