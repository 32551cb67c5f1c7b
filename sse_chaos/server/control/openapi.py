"""The control API's OpenAPI document, made from its routes, its shapes and the profile's schema."""

import json
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter

from sse_chaos import __version__
from sse_chaos.core.profile.schema import Untitled, json_schema
from sse_chaos.core.profile.trigger import TRIGGERS
from sse_chaos.server.control.call import Route
from sse_chaos.server.scopes.tags import ROOT, SCOPE_ID
from sse_chaos.server.shapes import Failure

Schema = dict[str, Any]

_REFS = "#/components/schemas/"
_ERRORS = {
    "400": "A bad request, profile or filter.",
    "403": "The origin, host or token is refused.",
    "404": "No such scope, request or route.",
    "409": "No stream to act on, lost entries, a run that cannot be frozen, or a claim in use.",
    "429": "No port is free for an origin.",
    "503": "The proxy is short of memory or file descriptors.",
}


def _ref(name: str) -> Schema:
    return {"$ref": _REFS + name}


def _json(shape: type) -> Schema:
    return {"application/json": {"schema": _ref(shape.__name__)}}


def _answer(route: Route) -> type:
    shape: type = get_type_hints(route.handler)["return"]
    return shape


def api_schemas(routes: list[Route]) -> dict[str, Schema]:
    """The schemas of the routes' answers and parameters, by name."""
    shapes = [Failure, *(_answer(route) for route in routes if route.media_type is None)]
    shapes += [route.query for route in routes if route.parameters]
    adapter: TypeAdapter[Any] = TypeAdapter(
        tuple[*shapes],  # type: ignore[valid-type]
        config=ConfigDict(use_attribute_docstrings=True),
    )
    schema = adapter.json_schema(ref_template=_REFS + "{model}", schema_generator=Untitled)
    definitions: dict[str, Schema] = schema["$defs"]
    return definitions


def _parameter(name: str, schema: Schema) -> Schema:
    """A query has no way to write null, so a parameter is just left out."""
    given = schema["anyOf"][0] if "anyOf" in schema else schema
    return {"name": name, "in": "query", "description": schema["description"], "schema": given}


def _operation(route: Route, schemas: dict[str, Schema]) -> Schema:
    parameters = [
        _parameter(name, schemas[route.query.__name__]["properties"][name])
        for name in route.parameters
    ]
    if route.scoped:
        scope = {"type": "string", "pattern": f"^{SCOPE_ID}$"}
        about = "Default: the scope that the call is tagged with."
        parameters.append({"name": "scope", "in": "query", "description": about, "schema": scope})
    if "{id}" in route.path:
        text = {"type": "string"}
        parameters.append({"name": "id", "in": "path", "required": True, "schema": text})
    content = {route.media_type: {}} if route.media_type else _json(_answer(route))
    failures = {
        status: {"description": description, "content": _json(Failure)}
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
    profile = json.loads(json.dumps(json_schema()).replace("#/$defs/", _REFS))
    del profile["$schema"]
    schemas = {
        **profile.pop("$defs"),
        "Profile": profile,
        "Trigger": {"oneOf": [_ref(r.__name__) for r in TRIGGERS.values()], "required": ["fault"]},
        **api_schemas(routes),
    }
    paths: dict[str, Schema] = {}
    for route in routes:
        operation = _operation(route, schemas)
        paths.setdefault(ROOT + route.path, {})[route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "sse-chaos control API", "version": __version__},
        "paths": paths,
        "security": [{}, {"token": []}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
