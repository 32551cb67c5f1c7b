"""The demo's one answer, and its spelling as SSE records."""

import json
import re

# Characters of two, three and four bytes come early, so that a short test meets them too.
TEXT = (
    "Voilà — an answer 🌊 that reaches you one token at a time. On a developer's laptop each "
    "token arrives whole, once and in order. Real networks are less polite: they cut café in "
    "the middle of a letter, hold 日本語 back in a buffer, lose a word, or hang up early. A good "
    "client shows all of this text, or says plainly that it could not. This is the last line. ✅"
)
TOKENS: list[str] = re.findall(r" ?[^ ]+", TEXT)


def _record(event: str, number: int, data: object) -> bytes:
    text = json.dumps(data, ensure_ascii=False)
    return f"id: {number}\nevent: {event}\ndata: {text}\n\n".encode()


# Ids count from 1, so RECORDS[n:] is what follows the event with id n.
RECORDS = (
    *(_record("token", number, {"text": text}) for number, text in enumerate(TOKENS, 1)),
    _record("done", len(TOKENS) + 1, {"tokens": len(TOKENS)}),
)
