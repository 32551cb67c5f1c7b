"""Turns what happened into a profile with no chance in it."""

import base64
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import yaml

from sse_chaos.core.choosing.firing import Firing
from sse_chaos.core.framing import FRAMERS
from sse_chaos.core.profile import FixtureFile, Profile
from sse_chaos.core.profile.fixture import Fixture
from sse_chaos.core.rules.rule import Level, StreamRule
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.values import Plain, as_json

_WHEN_KEYS = ("name", "attempt", "onNth", "everyNth", "firstN", "afterN", "probability", "limit")


def frozen_rule(firing: Firing) -> dict[str, Any]:
    rule = firing.rule
    options = {field.alias for field in type(rule).model_fields.values()}
    keys = {key: value for key, value in rule.document().items() if key not in _WHEN_KEYS}
    for key, value in firing.resolved.items():
        if key in options and value is None:
            keys.pop(key, None)
        elif key in options:
            keys[key] = value
    keys["attempt"] = firing.attempt
    if firing.nth is not None:
        keys["onNth"] = firing.nth
    elif isinstance(rule, StreamRule) and rule.can_trigger and firing.events_before is not None:
        keys.pop("afterMs", None)
        keys.pop("when", None)
        if firing.events_before < 0 and "afterMs" in options:
            keys["afterMs"] = 0  # a first event may never come
        else:
            keys["onNth"] = max(firing.events_before, 1)
            keys["when"] = "after" if firing.events_before > 0 else "before"
    else:
        assert rule.level is not Level.EVENT
    return {"fault": rule.fault, **keys}


def freeze(firings: Iterable[tuple[str, Firing]], profile: Profile, seed: int) -> dict[str, Any]:
    """`firings` are the applied log entries in order, each with its rule's name."""
    rules = []
    times: Counter[str] = Counter()
    for name, firing in firings:
        times[name] += 1
        rules.append({"name": f"{name}.{times[name]}", **frozen_rule(firing)})
    kept = {
        "claim": profile.claim,
        "fixtures": [_portable(fixture, file) for fixture, file in profile.fixtures],
        "framings": [framing.document() for framing in profile.framings],
    }
    wait = {} if profile.settle_ms is None else {"settleMs": profile.settle_ms}
    return {"seed": seed, **wait, "rules": rules} | {
        key: value for key, value in kept.items() if value
    }


def _portable(fixture: Fixture, file: FixtureFile | None) -> dict[str, Any]:
    """A file beside the profile would not be found from a frozen one, so its bytes go inside."""
    keys = fixture.document()
    if file is None or file.shared:
        return keys
    framing = fixture.framing_for(Request("GET", "/"))
    del keys["file"]
    keys["contentType"] = fixture.content_type or FRAMERS[framing].content_type
    keys["events"] = [_exact(step.data) for step in fixture.script(framing, file.data).steps]
    return keys


def _exact(data: bytes) -> dict[str, str]:
    try:
        return {"raw": data.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        """Quotes what the profile loader, unlike YAML 1.1, would take for a number."""
        quoted = as_json(Plain(text)) != text or re.search(r"[\n\x85\u2028\u2029]", text)
        node: yaml.Node = self.represent_scalar("tag:yaml.org,2002:str", text, '"' * bool(quoted))
        return node


_Dumper.add_representer(str, _Dumper.represent_text)


def to_yaml(profile: dict[str, Any]) -> str:
    """A profile's plain data as text that loads to the same."""
    text: str = yaml.dump(
        profile,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None if profile.get("rules") else False,
        width=1 << 20,
    )
    return text
