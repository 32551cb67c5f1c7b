"""The control API's answers as text for a person."""

from collections import Counter

from sse_chaos.client.connection import Json
from sse_chaos.printable import printable

_SHOWN_REASONS = 10


def describe_rules(rules: list[Json]) -> str:
    counts = (f"{rule['name']} matched {rule['matched']}, fired {rule['fired']}" for rule in rules)
    return printable("; ".join(counts)) or "none"


def describe_unapplied(entries: list[Json]) -> str:
    if not entries:
        return ""
    counts = Counter(
        entry["type"]
        + (f" from {entry['rule']}" if entry["rule"] else "")
        + (f" ({reason})" if (reason := entry["detail"].get("reason")) else "")
        for entry in entries
    )
    listed = "; ".join(f"{count} of {what}" for what, count in counts.most_common(_SHOWN_REASONS))
    return f" Not applied (to wait for these, pass applied=False): {printable(listed)}."
