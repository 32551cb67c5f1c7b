"""Says why a wait for log entries came to nothing, for any client to show."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from sse_chaos.printable import printable
from sse_chaos.server.control.queries import LogQuery
from sse_chaos.server.control.verdicts import section
from sse_chaos.server.shapes import LogEntry

_LONGEST_RULE = 200


def describe_shortfall(
    query: LogQuery, found: int, unapplied: Iterable[LogEntry], rules: Iterable[dict[str, Any]]
) -> str:
    wanted = query.model_dump(include={"type", "rule", "applied", "after"}, exclude_defaults=True)
    lines = [
        f"Waited {query.wait_ms} ms for log entries like {json.dumps(wanted)},"
        f" and got {found} of {query.count}."
    ]
    if counts := Counter(map(_entry, unapplied)):
        listed = [f"{count} of {what}" for what, count in counts.most_common()]
        lines += section("Not applied (to wait for these, set `applied` to false)", listed)
    lines += section("Rules", [_rule(**rule) for rule in rules] or ["none"])
    return "\n".join(map(printable, lines))


def _entry(entry: LogEntry) -> str:
    rule, reason = entry["rule"], entry["detail"].get("reason")
    return entry["type"] + (f" from {rule}" if rule else "") + (f" ({reason})" if reason else "")


def _rule(name: str, matched: int, fired: int, **keys: Any) -> str:
    return f"{name} matched {matched}, fired {fired}: {json.dumps(keys)[:_LONGEST_RULE]}"
