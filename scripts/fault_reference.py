"""Writes the table of faults in docs/faults.md from the faults' own definitions.

Run it as `python -m scripts.fault_reference`. A test fails when the page is out of date.
"""

import json
import re
from pathlib import Path
from typing import Any

from sse_chaos.core.faults import FAULTS
from sse_chaos.core.rules.rule import Rule

PAGE = Path(__file__).parent.parent / "docs" / "faults.md"
_GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", re.DOTALL)


def _choices(schema: dict[str, Any]) -> list[str]:
    inner = [choice for option in schema.get("anyOf", []) for choice in _choices(option)]
    return list(dict.fromkeys(schema.get("enum", []) + inner))


def _row(key: str, schema: dict[str, Any], required: bool) -> str:
    default = schema.get("default")
    default = default[0] if isinstance(default, list) else default
    shown = default if isinstance(default, str) else json.dumps(default)
    shown = "required" if required else "" if default in (None, {}) else f"`{shown}`"
    choices = ", ".join(f"`{choice}`" for choice in _choices(schema)) if key != "at" else ""
    meaning = " ".join(filter(None, [choices and f"{choices}.", schema.get("description")]))
    return f"| `{key}` | {shown} | {meaning} |"


def _section(fault: str, rule: type[Rule]) -> str:
    schema = rule.model_json_schema()
    shared = {field.alias for field in Rule.model_fields.values()}
    rows = [
        _row(key, option, key in schema.get("required", ()))
        for key, option in schema["properties"].items()
        if key not in shared
    ]
    table = ["", "| Option | Default | Meaning |", "|---|---|---|", *rows] if rows else []
    about = f"{rule.__doc__} Logged as `{rule.log_prefix}:{fault}`."
    return "\n".join([f"### {fault}", "", about, *table, ""])


def page() -> str:
    sections = "\n".join(_section(fault, FAULTS[fault]) for fault in sorted(FAULTS))
    return _GENERATED.sub(lambda _: f"\n{sections}\n", PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
