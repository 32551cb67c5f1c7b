"""Finds and masks the secrets in binary frames, which state their lengths and may hold base64."""

import re
from collections.abc import Iterable, Iterator

from sse_chaos.core.framing.aws_eventstream import (
    WRAPPED,
    AwsFrame,
    frame_size,
    unwrapped,
)
from sse_chaos.core.framing.record import Record, Role
from sse_chaos.core.redaction import Secret, TextRedaction

_BASE64 = re.compile(rb"[A-Za-z0-9+/=\\]*+")


def secrets_in_frames(data: bytes, redaction: TextRedaction) -> Iterator[tuple[int, list[Secret]]]:
    """For each frame, its offset and its secrets."""
    offset = 0
    for record in _records(data):
        yield offset, _secrets(record, redaction)
        offset += len(record.raw)


def masked_frames(data: bytes, redaction: TextRedaction, after: bytes = b"") -> bytes:
    """Whole frames stay valid. An unfinished one keeps its length, as does a later piece of one,
    for which `after` is what came just before."""
    if after:
        return _masked(Record(after + data, Role.UNPARSED), redaction)[len(after) :]
    return b"".join(_masked(record, redaction) for record in _records(data))


def _records(data: bytes) -> Iterator[Record]:
    start = 0
    while (size := frame_size(data, start)) and start + size <= len(data):
        yield AwsFrame(data[start : start + size])
        start += size
    yield Record(data[start:], Role.UNPARSED)


def _masked(record: Record, redaction: TextRedaction) -> bytes:
    if not (secrets := _secrets(record, redaction)):
        return record.raw
    starred = _starred(record.raw, secrets)
    if not isinstance(record, AwsFrame):
        return starred
    data = redaction.text(record.data_bytes.decode("latin-1")).encode("latin-1")
    return record.with_data(data, like=starred).raw


def _secrets(record: Record, redaction: TextRedaction) -> list[Secret]:
    """Even in a whole frame a text may end inside a secret, since a fault may have cut it."""
    raw = record.raw
    spans = record.text_spans() if isinstance(record, AwsFrame) else [(0, len(raw))]
    secrets = [
        Secret(start + secret.start, start + secret.end)
        for start, end in spans
        for secret in redaction.find(raw[start:end].decode("latin-1"), cut=True)
    ]
    for wrapped in WRAPPED.finditer(raw):
        if wrapped.end() == len(raw):  # JSON in base64 that was cut looks like the start of a JWT
            secrets = [secret for secret in secrets if secret.start != wrapped.start(1)]
        if redaction.find(unwrapped(wrapped[1]).decode("latin-1"), cut=True):
            secrets.append(Secret(*wrapped.span(1)))
    # A piece of a very large frame may start anywhere in its base64.
    if not isinstance(record, AwsFrame) and (rest := _BASE64.match(raw)):
        digits = rest[0].replace(b"\\", b"")
        if any(redaction.find(unwrapped(digits[n:]).decode("latin-1"), cut=True) for n in range(4)):
            secrets.append(Secret(*rest.span()))
    # A short secret could be worked out from the checksum.
    if secrets and isinstance(record, AwsFrame):
        secrets.append(Secret(spans[-1][1], len(raw)))
    return secrets


def _starred(raw: bytes, secrets: Iterable[Secret]) -> bytes:
    shown = bytearray(raw)
    for start, end, _ in secrets:
        shown[start:end] = b"*" * (end - start)
    return bytes(shown)
