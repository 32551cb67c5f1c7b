import asyncio
import json
import os
import subprocess
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.programs import need_npm_package
from tests.support.recipes import opening_profile, recipe_profile

# The libraries read these as they are imported.
os.environ |= {
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
    "OTEL_INSTRUMENTATION_A2A_SDK_ENABLED": "false",
}


class Error(NamedTuple):
    profile: dict
    text: str


@pytest.fixture
def node():
    """`await node(package, script, *arguments)`: the JSON that a script of this folder prints."""

    async def node(package, script, *arguments):
        need_npm_package(package)
        command = ["node", Path(__file__).with_name(script), *arguments]
        done = await asyncio.to_thread(subprocess.run, command, capture_output=True, timeout=100)
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout)

    return node


@pytest.fixture
async def base_url(start_proxy, monkeypatch):
    """`await base_url(profile)`: a new scope on the fixtures of the LLM recipes."""
    monkeypatch.setenv("no_proxy", "*")
    proxy = await start_proxy(profile=opening_profile("llm"))
    scopes = map(str, count(1))

    async def base_url(profile=None):
        scope = next(scopes)
        await proxy.ok("PUT", "/profile", profile or {"rules": []}, scope=scope)
        return f"{proxy.url}/__chaos/s/{scope}"

    return base_url


@pytest.fixture
async def agents_proxy(start_proxy, monkeypatch):
    """A proxy with the conversation of the agent recipes. No rule set in it may go unapplied."""
    monkeypatch.setenv("no_proxy", "*")
    proxy = await start_proxy(profile=opening_profile("agents"))
    proxy.scopes = []

    async def origin(recipe=None):
        """A new scope's own origin, under a recipe's name or a profile."""
        profile = recipe_profile("agents", recipe) if isinstance(recipe, str) else recipe
        proxy.scopes.append(scope := str(len(proxy.scopes)))
        await proxy.ok("PUT", "/profile", profile or {"rules": []}, scope=scope)
        return (await proxy.ok("POST", "/origin", scope=scope))["origin"]

    proxy.origin = origin
    yield proxy
    for scope in proxy.scopes:
        audit = await proxy.ok("GET", "/audit", scope=scope)
        assert audit["ok"], audit["problems"]


@pytest.fixture
def whole_answer():
    calls = [["weather", {"city": "Zürich"}]]
    return {"reasoning": "Check the sky.", "text": "Sunny in Zürich", "calls": calls}


@pytest.fixture(
    params=[("overloaded", "is overloaded"), ("rate-limit", "rate limit"), ("server", "an error")],
    ids=lambda param: param[0],
)
def error(request):
    """Each error of the `error` fault, after the second word, with words of its message."""
    name, text = request.param
    rule = {"fault": "error", "error": name, "kind": "text_delta", "onNth": 2}
    return Error({"rules": [rule]}, text)


@pytest.fixture
def trip():
    """What the conversation of the agent recipes comes to."""
    return {"ran": ["weather Oslo", "weather Rome", "book Rome"], "text": "Your trip is booked."}
