"""The control API's OpenAPI document, made from its routes and the profile's schema."""

import json
from typing import Any

from sse_chaos import __version__
from sse_chaos.core.profile.schema import json_schema
from sse_chaos.core.profile.trigger import TRIGGERS
from sse_chaos.server.control.call import Parameter, Route
from sse_chaos.server.scopes.tags import ROOT, SCOPE_ID

Schema = dict[str, Any]

_TEXT, _NUMBER, _FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
_ERRORS = {
    "400": "A bad request or profile.",
    "403": "The origin, host or token is refused.",
    "404": "No such scope or request.",
    "409": "No stream to act on, lost entries, or a claim that another scope has.",
    "429": "Too many scopes.",
}


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": [*properties]}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _or_null(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


def _about(schema: Schema, description: str) -> Schema:
    return schema | {"description": description}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


_REQUEST: dict[str, Schema] = {
    "id": _TEXT,
    "method": _TEXT,
    "url": _TEXT,
    "status": _or_null(_NUMBER),
    "stream": _FLAG,
    "lastEventId": _or_null(_TEXT),
    "open": _FLAG,
    "endedBy": {"enum": ["upstream", "client", "fault", "error", None]},
    "eventsIn": _NUMBER,
    "eventsOut": _NUMBER,
    "eventTypes": _list(_TEXT),
    "stalled": _FLAG,
    "startedAt": _NUMBER,
}
_ENTRY = _object(
    seq=_NUMBER,
    type=_TEXT,
    applied=_FLAG,
    timestamp=_NUMBER,
    rule=_or_null(_TEXT),
    detail=_object(url=_TEXT, connectionId=_TEXT),
)
_MS = _about({"type": "number"}, "From the request's start.")
_PIECE = _object(
    ms=_MS,
    chunk=_about(_NUMBER, "Which HTTP chunk held it, from 0."),
    offset=_about(_NUMBER, "In the delivered bytes."),
    length=_NUMBER,
)
_ITEM = _object(
    role=_about(
        {"enum": ["event", "comment", "filler", "oversize", "unparsed", "injected", "unkept"]},
        "`unkept` stands for all the records past the upstream's kept bytes.",
    ),
    pieces=_list(_PIECE),
    eventType=_or_null(_TEXT),
    eventId=_or_null(_TEXT),
    data=_about(_TEXT, "The first 200 characters."),
    chunkIndex=_or_null(_NUMBER),
    offset=_about(_NUMBER, "In the upstream's bytes."),
    length=_NUMBER,
    arrivedMs=_MS,
    rule=_about(_TEXT, "The one that sent an injected record."),
) | {"required": ["role", "pieces"]}
_FAULT = _object(
    seq=_about(_NUMBER, "Of its log entry."),
    fault=_TEXT,
    rule=_or_null(_TEXT),
    applied=_FLAG,
    ms=_MS,
    item=_about(_or_null(_NUMBER), "The place of its record in `timeline`, if it has one there."),
    detail=_about({"type": "object"}, "The entry's, less what the request and the item say."),
)
_ANSWERS = {
    "Health": _object(status=_TEXT, version=_TEXT),
    "Scopes": _object(
        scopes=_list(
            _object(scope=_TEXT, seed=_NUMBER, rules=_NUMBER, requests=_NUMBER, open=_NUMBER)
        )
    ),
    "ReadyProfiles": _object(profiles=_list(_object(name=_TEXT, description=_TEXT, text=_TEXT))),
    "ProfileReport": _object(
        scope=_TEXT,
        seed=_NUMBER,
        rules=_list(_object(name=_TEXT, fault=_TEXT, matched=_NUMBER, fired=_NUMBER)),
    ),
    "Log": _object(entries=_list(_ENTRY), next=_NUMBER, lost=_NUMBER),
    "Requests": _object(requests=_list(_object(**_REQUEST)), lost=_NUMBER),
    "RequestDetail": _object(
        **_REQUEST,
        headers={"type": "object", "additionalProperties": _TEXT},
        body=_TEXT,
        framing=_or_null(_TEXT),
        ending=_or_null(_TEXT),
        durationMs=_or_null({"type": "number"}),
        elapsedMs=_about({"type": "number"}, "The duration so far, or in all."),
        cut=_object(body=_FLAG, upstream=_FLAG, delivered=_FLAG, timeline=_FLAG),
        timeline=_list(_ITEM),
        faults=_list(_FAULT),
    ),
    "Streams": _object(streams=_NUMBER),
    "Reset": _object(scope=_TEXT),
    "Failure": _object(error=_object(code=_TEXT, message=_TEXT, details=_list({"type": "object"}))),
}


def _schema_of(parameter: Parameter) -> Schema:
    bounds = {"minimum": parameter.least, "maximum": parameter.most}
    return {"type": parameter.type, **(bounds if parameter.type == "integer" else {})}


def _json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}


def _operation(route: Route) -> Schema:
    parameters: list[Schema] = [
        {"name": name, "in": "query", "description": p.description, "schema": _schema_of(p)}
        for name, p in route.parameters.items()
    ]
    if route.scoped:
        scope = {"type": "string", "pattern": f"^{SCOPE_ID}$"}
        about = "With none, the request's own tag decides."
        parameters.append({"name": "scope", "in": "query", "description": about, "schema": scope})
    if "{id}" in route.path:
        parameters.append({"name": "id", "in": "path", "required": True, "schema": _TEXT})
    content = {route.answer: {}} if "/" in route.answer else _json(_ref(route.answer))
    failures = {
        status: {"description": description, "content": _json(_ref("Failure"))}
        for status, description in _ERRORS.items()
        if route.scoped or status == "403"
    }
    operation = {
        "operationId": route.handler.__name__,
        "summary": route.handler.__doc__ or "",
        "parameters": parameters,
        "responses": {"200": {"description": "Done.", "content": content}, **failures},
    }
    if route.body is not None:
        body = {"schema": _ref(route.body)}
        operation["requestBody"] = {"content": {"application/json": body, "application/yaml": body}}
    return operation


def openapi_document(routes: list[Route]) -> Schema:
    profile = json.loads(json.dumps(json_schema()).replace("#/$defs/", "#/components/schemas/"))
    del profile["$schema"]
    release = next(route for route in routes if route.body == "Release").parameters
    bodies = {
        **profile.pop("$defs"),
        "Profile": profile,
        "Trigger": {"oneOf": [_ref(r.__name__) for r in TRIGGERS.values()], "required": ["fault"]},
        "Release": {
            "type": "object",
            "properties": {name: _schema_of(parameter) for name, parameter in release.items()},
            "additionalProperties": False,
        },
    }
    paths: dict[str, Schema] = {}
    for route in routes:
        paths.setdefault(ROOT + route.path, {})[route.method.lower()] = _operation(route)
    return {
        "openapi": "3.1.0",
        "info": {"title": "sse-chaos control API", "version": __version__},
        "paths": paths,
        "security": [{}, {"token": []}],
        "components": {
            "schemas": bodies | _ANSWERS,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
