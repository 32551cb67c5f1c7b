"""A record as a profile or a dialect describes it, before a framer spells it out."""

import base64
import json
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sse_chaos.core.values import Line, Model, Offset, Text, as_json


def _data(value: Any) -> Any:
    return str(value) if isinstance(value, str) else as_json(value)


def _base64(value: str) -> str:
    base64.b64decode(value, validate=True)
    return value


def compact_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_plain_text(data: bytes) -> str | None:
    """None for binary data, even if it happens to be valid UTF-8."""
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def exact_keys(data: bytes) -> dict[str, str]:
    """The keys of the message that sends exactly these bytes."""
    text = as_plain_text(data)
    return {"base64": base64.b64encode(data).decode()} if text is None else {"raw": text}


class Message(Model):
    """One record: `{event, data, id, retry}`, `{comment}`, `{raw}` or `{base64}`."""

    event: Line | None = None
    data: Annotated[Any, BeforeValidator(_data)] = Field(
        None, description="Text, or any other value to be written as JSON."
    )
    id: Line | None = None
    retry: Offset | None = None
    comment: Text | None = None
    raw: Text | None = Field(None, description="Sent exactly as it stands.")
    base64: Annotated[Text, AfterValidator(_base64)] | None = Field(
        None, description="Like `raw`, for bytes that are not UTF-8."
    )

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        fields = (self.event, self.text, self.id, self.retry)
        forms = [any(field is not None for field in fields)]
        forms += [form is not None for form in (self.comment, self.raw, self.base64)]
        if sum(forms) != 1:
            raise ValueError(
                "a record is one of {event, data, id, retry}, {comment}, {raw} or {base64}"
            )
        return self

    @property
    def text(self) -> str | None:
        """The data as it goes on the wire; None if there is no `data` key."""
        if "data" not in self.model_fields_set:
            return None
        return self.data if isinstance(self.data, str) else compact_json(self.data)

    @property
    def exact(self) -> bytes | None:
        """The bytes of a `raw` or `base64` record."""
        if self.base64 is not None:
            return base64.b64decode(self.base64)
        return None if self.raw is None else self.raw.encode()
