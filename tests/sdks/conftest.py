from itertools import count
from typing import NamedTuple

import pytest

from tests.support.recipes import opening_profile


class Error(NamedTuple):
    profile: dict
    text: str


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
