"""The parts of a chaos-maker config that have no meaning here, and what to write instead."""

from typing import Any

SECTIONS = {
    "network": "use rules with the faults respond, hang, refuse or headers",
    "websocket": "WebSockets pass through untouched; use the fault refuse or hang on the handshake",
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
RULE_KEYS = {
    "matcher": "write that matcher's urlPattern, hostname and queryParams in this rule",
    "group": "leave it out, and to switch the rule on or off, set a profile with or without it",
}


def without_empty_sections(config: dict[str, Any]) -> dict[str, Any]:
    """A section that asks for nothing, such as `network: {failures: []}`, is no mistake."""
    return {key: value for key, value in config.items() if key not in SECTIONS or _asks(value)}


def _asks(section: Any) -> bool:
    return any(section.values()) if isinstance(section, dict) else bool(section)
