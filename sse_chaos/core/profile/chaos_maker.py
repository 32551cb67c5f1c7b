"""How a chaos-maker config is read, and what to write for the parts that have no meaning here."""

from collections.abc import Callable
from typing import Any

SECTIONS = {
    "network": "use rules with the faults respond, hang, refuse or headers",
    "ui": "the proxy never touches the page; do that from the test itself",
    "fetchStream": "streams read with fetch are covered by 'sse' and by 'rules'",
    "ai": "use rules that select events by 'kind'",
    "groups": "set another profile when the test reaches that point",
    "presets": "use 'extends' with the name of a ready profile",
    "customPresets": "use 'extends' with the name of a ready profile",
    "profile": "use 'extends' with the name of a ready profile",
    "customProfiles": "use 'extends' with the name of a ready profile",
    "profileOverrides": "use 'extends', and add rules beside it",
    "schemaVersion": "leave it out",
    "matchers": "write a matcher's urlPattern, hostname and queryParams in each rule that uses it",
    "debug": "the log, and each rule's 'matched' count, are always there",
}
_DIRECTIONS = {"inbound": "down", "outbound": "up", "both": "down"}
RULE_KEYS = {
    "matcher": "write that matcher's urlPattern, hostname and queryParams in this rule",
    "group": "leave it out, and to switch the rule on or off, set a profile with or without it",
}


def on_sockets(rules: Any, check: Callable[[Any], list[Any]]) -> list[Any]:
    """Reads a list in the section `websocket`. A rule for both directions becomes two."""
    if not isinstance(rules, list) or not all(isinstance(rule, dict) for rule in rules):
        return check(rules)
    first, second = [], []
    for rule in rules:
        direction = str(rule.get("direction", "inbound"))
        first.append(rule | {"transport": "websocket"})
        if "direction" in rule:
            first[-1]["direction"] = _DIRECTIONS.get(direction, rule["direction"])
        if direction == "both":
            name = {"name": f"{rule['name']}-up"} if rule.get("name") else {}
            second.append(first[-1] | {"direction": "up"} | name)
    return check(first) + check(second)


def without_empty_sections(config: dict[str, Any]) -> dict[str, Any]:
    """A section that asks for nothing, such as `network: {failures: []}`, is no mistake."""
    return {key: value for key, value in config.items() if key not in SECTIONS or _asks(value)}


def _asks(section: Any) -> bool:
    return any(section.values()) if isinstance(section, dict) else bool(section)
