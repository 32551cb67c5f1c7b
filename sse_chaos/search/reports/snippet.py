"""The lines that keep a finding in a test, in the language of the test's runner."""

import json
import pprint
import re
from collections.abc import Sequence
from typing import Any

from sse_chaos.search.cases.rules import Rules
from sse_chaos.search.observations import Trial, is_browsers
from sse_chaos.server.scopes.registry import DEFAULT

_CALLS = {
    "pytest": "chaos.inject",
    "cypress": "cy.injectChaos",
    "wdio": "await browser.injectChaos",
    "playwright": "await chaos.inject",
    "vitest": "await chaos.inject",
}
_RUNNER = re.compile(rf"(?:^|[\s/\\@])({'|'.join(_CALLS)})(?=$|[\s/\\.@])")


def snippet(argv: Sequence[str], rules: Rules, trial: Trial) -> list[str]:
    """Empty if the command names no runner that we have an adapter for."""
    if not (runner := _RUNNER.search(" ".join(argv))):
        return []
    struck = {exchange for exchange, _ in trial.faults}
    untagged = (
        r.exchange for r in trial.requests if r.scope_id == DEFAULT and r.exchange in struck
    )
    # An adapter tags a browser's requests, even if the test has used none so far.
    claims = not all(map(is_browsers, untagged))
    call = _CALLS[runner[1]]
    if runner[1] == "pytest":
        spelled = (pprint.pformat(rule, width=1 << 20, sort_dicts=False) for rule in rules)
        claim = '"claim": True, ' * claims
        return [f'{call}({{{claim}"rules": [', *(f"    {rule}," for rule in spelled), "]})"]
    start = f"{call}({{ {'claim: true, ' * claims}rules: ["
    return [start, *(f"  {_javascript(rule)}," for rule in rules), "] });"]


def _javascript(value: Any) -> str:
    if isinstance(value, dict):
        keys = {key: key if key.isidentifier() else json.dumps(key) for key in value}
        return f"{{ {', '.join(f'{keys[key]}: {_javascript(value[key])}' for key in value)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_javascript, value))}]"
    return json.dumps(value)
