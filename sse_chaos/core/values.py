"""The kinds of value that a profile holds, and the spellings that each accepts.

The manual teaches one spelling of each key and word. Profiles of format 1 could also have keys in
snake_case, words in any case or with `_` for `-`, and a probability as a percentage, so stored
profiles need those to be read.
"""

import difflib
import math
import re
from collections.abc import Iterable
from functools import cache, partial
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    GetPydanticSchema,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

T = TypeVar("T")

MAX_MS = 86_400_000
MOST_MISTAKES = 100
_BATCH = 20


class Plain(str):
    """An unquoted YAML scalar. Its field decides whether it is text or a number."""

    __slots__ = ()


_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def as_json(value: Any) -> Any:
    """Resolve plain scalars as YAML 1.2 does, so that `no` and `2026-01-01` stay text."""
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if not isinstance(value, Plain):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if _INTEGER.fullmatch(value):
        return int(value)
    if _FLOAT.fullmatch(value) and math.isfinite(float(value)):
        return float(value)
    return str(value)


def camel(key: str) -> str:
    return re.sub(r"(?<=[a-z0-9])_([a-z])", lambda match: match[1].upper(), key)


def nearest(word: str, names: Iterable[str]) -> str:
    """The end of an error message: the valid name closest to `word`, or all of them."""
    by_lower = {name.lower(): name for name in names}
    close = difflib.get_close_matches(word[:100].lower(), by_lower, n=1)
    if close:
        return f"did you mean {by_lower[close[0]]!r}?"
    return f"use one of: {', '.join(by_lower.values())}"


def word(value: Any, choices: Iterable[str]) -> str:
    """One of some fixed words, in any letter case."""
    for choice in choices:
        if choice.lower().replace("_", "-") == str(value).strip().lower().replace("_", "-"):
            return choice
    raise ValueError(f"{str(value)[:100]!r} is not known; {nearest(str(value), choices)}")


def _in_any_case(literal: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    respell = partial(word, choices=get_args(literal))
    return core_schema.no_info_before_validator_function(respell, handler(literal))


def _text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict | list):
        raise ValueError("should be text; put it in quotes")
    return str(value) if isinstance(value, str | int | float) else value


def _number(value: Any) -> Any:
    value = as_json(Plain(value.strip())) if isinstance(value, str) else value
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _fraction(value: Any) -> Any:
    if isinstance(value, str) and _FLOAT.fullmatch(percent := value.removesuffix("%").strip()):
        # By way of text, so that 7% is the very float that 0.07 is.
        return float(f"{float(percent) / 100:.15g}") if value.endswith("%") else float(percent)
    return _number(value)


def _whole_if_it_is(value: float) -> float:
    return int(value) if value == int(value) else value


def _one_line(value: str) -> str:
    if re.search(r"[\r\n\0]", value):
        raise ValueError("should be one line of text")
    return value


def _in_batches(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    """Gives up on a long list or map after enough mistakes, each of which costs a kilobyte."""
    if not isinstance(value, list | dict) or len(value) <= _BATCH:
        return check(value)
    kind = type(value)
    items = [*value.items()] if isinstance(value, dict) else value
    checked: list[Any] = []
    mistakes = end = 0
    while end < len(items) and mistakes < MOST_MISTAKES:
        end += _BATCH
        try:
            batch = check(kind(items[end - _BATCH : end]))
            checked += batch.items() if isinstance(batch, dict) else batch
        except ValidationError as error:
            mistakes += error.error_count()
    return check(kind(items[:end])) if mistakes else kind(checked)


InBatches = WrapValidator(_in_batches)


class AlsoWritten:
    """Adds a further spelling of a value to its JSON Schema."""

    def __init__(self, schema: JsonSchemaValue | None = None) -> None:
        self.schema = schema  # None: a list may be written as its one item

    def __get_pydantic_json_schema__(
        self, core_schema: Any, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        schema = handler(core_schema)
        return {"anyOf": [self.schema or schema["items"], schema]}


PERCENT_SCHEMA = {"type": "string", "pattern": r"^[0-9.]+ ?%$"}

AnyCase = Annotated[T, GetPydanticSchema(_in_any_case)]  # for a Literal of words
Text = Annotated[str, BeforeValidator(_text)]
Word = Annotated[str, Field(min_length=1), BeforeValidator(_text)]
Line = Annotated[Text, AfterValidator(_one_line)]
Json = Annotated[Any, BeforeValidator(as_json)]
Integer = Annotated[int, BeforeValidator(_number)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_number)]
Offset = Annotated[int, Field(ge=0), BeforeValidator(_number)]
Millis = Annotated[
    float,
    Field(ge=0, le=MAX_MS, allow_inf_nan=False),
    BeforeValidator(_number),
    AfterValidator(_whole_if_it_is),
]
Probability = Annotated[
    float,
    Field(ge=0, le=1, allow_inf_nan=False),
    BeforeValidator(_fraction),
    AlsoWritten(PERCENT_SCHEMA),
]
OneOrMore = Annotated[
    list[T],
    Field(min_length=1),
    InBatches,
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
    AlsoWritten(),
]

Many = Annotated[list[T], InBatches]
MapOf = Annotated[dict[Text, T], InBatches]

Ending = Literal["clean", "abort", "reset", "disconnect", "goaway"]
CONNECTION_ENDINGS = ("disconnect", "goaway")  # they end every stream of an HTTP/2 connection
AnyEnding = AnyCase[Ending]
# HTTP/2's error codes (RFC 9113, section 7). Each one's number is its place here.
H2Code = Literal[
    "NO_ERROR",
    "PROTOCOL_ERROR",
    "INTERNAL_ERROR",
    "FLOW_CONTROL_ERROR",
    "SETTINGS_TIMEOUT",
    "STREAM_CLOSED",
    "FRAME_SIZE_ERROR",
    "REFUSED_STREAM",
    "CANCEL",
    "COMPRESSION_ERROR",
    "CONNECT_ERROR",
    "ENHANCE_YOUR_CALM",
    "INADEQUATE_SECURITY",
    "HTTP_1_1_REQUIRED",
]


def whole(least: int, most: int) -> Any:
    """Marks an `int` field as a whole number within bounds."""

    def check(value: Any) -> Any:
        number = _number(value)
        if not isinstance(number, int | float) or not least <= number <= most:
            raise ValueError(f"should be a whole number from {least:,} to {most:,}")
        return number

    schema = Annotated[int, Field(ge=least, le=most)]
    return BeforeValidator(check, json_schema_input_type=schema)


class Model(BaseModel):
    """A map in a profile: camelCase keys, snake_case read too, unknown keys refused."""

    model_config = ConfigDict(
        alias_generator=camel,
        extra="forbid",
        frozen=True,
        defer_build=True,  # start-up pays only for the models that it uses
    )

    @model_validator(mode="before")
    @classmethod
    def _respell_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if len(value) > MOST_MISTAKES:
            raise ValueError(f"has {len(value):,} keys, far more than there are")
        respelled: dict[str, Any] = {}
        known = cls.all_keys()
        for key, item in value.items():
            name = camel(key) if "_" in key else str(key)
            if name in respelled:
                raise ValueError(f"{name!r} is repeated, in two spellings")
            # The error for an unknown key gets the model as its input, to name the right key.
            respelled[name] = item if name in known else cls
        return respelled

    @classmethod
    @cache
    def all_keys(cls) -> tuple[str, ...]:
        """All of its keys, as a profile writes them."""
        return tuple(field.alias or name for name, field in cls.model_fields.items())

    def document(self) -> dict[str, Any]:
        """The keys that were set, as a profile would write them."""
        return self.model_dump(by_alias=True, exclude_unset=True)

    def given(self, *fields: str) -> list[str]:
        """The keys, of those fields, that the profile gave a value."""
        return [
            type(self).model_fields[field].alias or field
            for field in fields
            if field in self.model_fields_set and getattr(self, field) is not None
        ]


def at_most_one(*fields: str, needed_by: str = "") -> Any:
    """A model's check that no two of these fields are given, and with `needed_by` that one is."""

    def check(model: Model) -> Model:
        if len(given := model.given(*fields)) > 1:
            raise ValueError(f"{given[0]!r} and {given[1]!r} cannot be used together")
        if needed_by and not given:
            raise ValueError(f"{needed_by} needs one of: {', '.join(map(camel, fields))}")
        return model

    return model_validator(mode="after")(check)
