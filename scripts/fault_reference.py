"""Writes the reference in docs/faults.md from the faults' own definitions.

Run it as `python -m scripts.fault_reference`. A test fails when the page is out of date.
"""

import json
import re
from pathlib import Path
from typing import Any

from sse_chaos.core.faults import FAULTS
from sse_chaos.core.faults.options import EndingOptions
from sse_chaos.core.rules.rule import RequestRule, Rule, StreamRule, TriggerRule
from sse_chaos.core.values import Model

PAGE = Path(__file__).parent.parent / "docs" / "faults.md"
_GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", re.DOTALL)
# Options that several faults inherit are described once. A fault's section only links to them.
_SHARED: dict[type[Model], str] = {
    EndingOptions: "the [ending options](#ending-options)",
    TriggerRule: "a [`moment`](profiles.md#moments)",
}
_IN_OPENING: list[type[Model]] = [RequestRule]  # the page's first paragraph gives their options
_CHOICES_LISTED_ELSEWHERE = {
    "at": "See [positions](#positions).",
    "end": "See [endings](#endings).",
    "h2Code": "See [error codes](#http2-error-codes).",
    "dialect": "See [dialects](dialects.md#what-the-error-fault-sends).",
}


def _choices(schema: dict[str, Any]) -> list[str]:
    inner = [choice for option in schema.get("anyOf", []) for choice in _choices(option)]
    return list(dict.fromkeys(schema.get("enum", []) + inner))


def _option(key: str, schema: dict[str, Any], required: bool) -> str:
    default = schema.get("default")
    default = default[0] if isinstance(default, list) else default
    shown = default if isinstance(default, str) else json.dumps(default)
    note = " (required)" if required else "" if default in (None, {}) else f" (default `{shown}`)"
    choices = ", ".join(f"`{choice}`" for choice in _choices(schema))
    values = _CHOICES_LISTED_ELSEWHERE.get(key, choices and f"One of {choices}.")
    return f"- `{key}`{note}: " + " ".join(filter(None, [schema["description"], values]))


def _options(model: type[Model], *described: type[Model]) -> list[str]:
    """The model's options, without those that it inherits from the `described` models."""
    schema = model.model_json_schema()
    inherited = {field.alias for base in described for field in base.model_fields.values()}
    lines = [
        _option(key, option, key in schema.get("required", ()))
        for key, option in schema["properties"].items()
        if key not in inherited
    ]
    return [*lines, ""] if lines else []


def _section(fault: str, rule: type[Rule]) -> list[str]:
    bases = [base for base in _SHARED if issubclass(rule, base)]
    also = " and ".join(_SHARED[base] for base in bases)
    return [
        f"### {fault}\n",
        f"{rule.__doc__}\n",
        f"```yaml\nrules: [{rule.example}]\n```\n",
        f"**Finds:** {rule.finds}\n",
        *_options(rule, Rule, *bases, *(base for base in _IN_OPENING if issubclass(rule, base))),
        *([f"It also takes {also}.\n"] if also else []),
    ]


def _index(title: str, base: type[Rule]) -> str:
    names = sorted(fault for fault, rule in FAULTS.items() if issubclass(rule, base))
    links = ", ".join(f"[`{name}`](#{name})" for name in names)
    return f"- **{title}**, logged as `{base.log_prefix}:NAME`: {links}."


def page() -> str:
    lines = ["", _index("Stream faults", StreamRule), _index("Request faults", RequestRule), ""]
    lines.append("## Each fault\n")
    for fault in sorted(FAULTS):
        lines += _section(fault, FAULTS[fault])
    lines += ["### Ending options\n", *_options(EndingOptions), ""]
    return _GENERATED.sub(lambda _: "\n".join(lines), PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
