"""The keys of a profile, in both of its forms."""

import json
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Union

from pydantic import BeforeValidator, Discriminator, Field, Tag, WrapValidator, field_validator
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from sse_chaos.core.faults import FAULTS
from sse_chaos.core.faults.close import Close
from sse_chaos.core.faults.corrupt import Corrupt
from sse_chaos.core.faults.delay import Delay
from sse_chaos.core.faults.drop import Drop
from sse_chaos.core.profile.chaos_maker import on_sockets
from sse_chaos.core.profile.fixture import Fixture, Framing
from sse_chaos.core.rules.rule import Rule
from sse_chaos.core.values import AlsoWritten, Integer, Many, Millis, Model, T, Text, Word, camel

_MOMENTS = {"afterMs", "idleMs", "moment", "when", "eventType", "kind", "dataContains", "json"}


def _fault_in_lower_case(rule: Any) -> Any:
    if isinstance(rule, dict) and isinstance(rule.get("fault"), str):
        return rule | {"fault": rule["fault"].strip().lower()}
    return rule


def _fault_of(rule: Any) -> str | None:
    fault = rule.get("fault") if isinstance(rule, dict) else getattr(rule, "fault", None)
    return None if fault is None else str(fault)


def _timed_by_default(close: Any) -> Any:
    if isinstance(close, dict) and not {camel(key) for key in close} & _MOMENTS:
        return close | {"afterMs": 0}
    return close


def _or_empty(value: Any) -> Any:
    """A key whose items are all commented out is an empty list."""
    return [] if value is None else value


def _or_switch(value: Any, otherwise: Callable[[Any], Any]) -> Any:
    return value if isinstance(value, bool) else otherwise(value)


class _WhenUsed:
    """Builds a model's validator when a profile first has such a map. To build them all would take
    a fifth of the time to start."""

    def __init__(self, model: type[Model]) -> None:
        self._model = model

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(
            self._model.model_validate, metadata={"model": self._model}
        )


if TYPE_CHECKING:
    AnyRule = Rule
else:
    _TAGGED_RULES = tuple(Annotated[r, _WhenUsed(r), Tag(fault)] for fault, r in FAULTS.items())
    AnyRule = Annotated[
        Union[_TAGGED_RULES],  # noqa: UP007
        Discriminator(_fault_of),
        BeforeValidator(_fault_in_lower_case),
    ]
_List = Annotated[Many[T], BeforeValidator(_or_empty)]


class Grouped(Model):
    """Rules grouped by fault, as chaos-maker writes them."""

    drops: _List[Drop] = Field([])
    delays: _List[Delay] = Field([])
    corruptions: _List[Corrupt] = Field([])
    closes: _List[Annotated[Close, BeforeValidator(_timed_by_default)]] = Field([])


class GroupedForSockets(Grouped):
    """The same for WebSockets, where `direction` is `inbound`, `outbound` or `both`."""

    _on_sockets = field_validator("*", mode="wrap")(on_sockets)


class ProfileDocument(Model):
    """Which faults to make, and when."""

    schema_url: Text | None = Field(None, alias="$schema", description="For editors; ignored.")
    seed: Integer | None = Field(None, description="Default: one is picked and reported.")
    extends: Word | None = Field(None, description="The ready profile to start from.")
    rules: _List[AnyRule] = Field([])
    sse: Annotated[Grouped, _WhenUsed(Grouped)] | None = None
    websocket: Annotated[GroupedForSockets, _WhenUsed(GroupedForSockets)] | None = None
    fixtures: _List[Annotated[Fixture, _WhenUsed(Fixture)]] = Field([])
    framings: _List[Framing] = Field([])
    claim: Annotated[Word | None, WrapValidator(_or_switch), AlsoWritten({"type": "boolean"})] = (
        Field(
            None,
            description="Untagged requests whose URL or body holds this text join the scope. With"
            " `true` they all do, and scopes that ask for that take turns.",
        )
    )
    same_every_attempt: bool = Field(False, description="Leaves the attempt out of the draws.")
    settle_ms: Millis | None = Field(None, description="The `settleMs` of rules that give none.")


class Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _ForEditors(Untitled):
    def function_plain_schema(self, schema: Any) -> JsonSchemaValue:
        if (model := schema.get("metadata", {}).get("model")) is None:
            return super().function_plain_schema(schema)
        model.model_rebuild()  # it was left until `_WhenUsed`
        return self.generate_inner(model.__pydantic_core_schema__)

    def tagged_union_schema(self, schema: Any) -> JsonSchemaValue:
        # `fault` has a default, for the grouped form; among `rules` it must be there.
        return {**super().tagged_union_schema(schema), "required": ["fault"]}


def _shared_keys(models: dict[str, JsonSchemaValue]) -> dict[str, JsonSchemaValue]:
    """Defines once each key that several models have alike, and makes them refer to it.

    Its name is the key's own, unless that is taken by a key that more models share.
    """
    owners: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, model in models.items():
        for key, schema in model.get("properties", {}).items():
            owners[key, json.dumps(schema)].append(name)
    shared: dict[str, JsonSchemaValue] = {}
    for (key, text), names in sorted(owners.items(), key=lambda item: -len(item[1])):
        if len(names) > 1:
            title = f"{key}Of{names[0]}" if key in shared else key
            shared[title] = json.loads(text)
            for name in names:
                models[name]["properties"][key] = {"$ref": f"#/$defs/{title}"}
    return dict(sorted(shared.items()))


def json_schema() -> dict[str, Any]:
    schema = ProfileDocument.model_json_schema(schema_generator=_ForEditors)
    schema["$defs"] |= _shared_keys(schema["$defs"])
    return {"$schema": _ForEditors.schema_dialect, **schema, "title": "Profile"}
