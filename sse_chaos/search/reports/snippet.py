"""The lines that keep a finding in a test, in the language of the test's runner."""

import json
import pprint
import re
from collections.abc import Sequence
from typing import Any

from sse_chaos.search.cases.rules import Rules
from sse_chaos.search.observations import Trial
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
    """Empty if the command names no runner that we have an adapter for, or if pasting would not
    work. A test's rules act only in its own scope, which a backend's calls do not reach."""
    runner = _RUNNER.search(" ".join(argv))
    struck = {exchange for exchange, _ in trial.faults}
    untagged = (
        r.exchange for r in trial.requests if r.scope_id == DEFAULT and r.exchange in struck
    )
    # An adapter tags a browser's requests, even if the test has used none so far.
    if not runner or any("Mozilla/" not in e.headers.get("user-agent", "") for e in untagged):
        return []
    call = _CALLS[runner[1]]
    if runner[1] == "pytest":
        spelled = (pprint.pformat(rule, width=1 << 20, sort_dicts=False) for rule in rules)
        return [f'{call}({{"rules": [', *(f"    {rule}," for rule in spelled), "]})"]
    return [f"{call}({{ rules: [", *(f"  {_javascript(rule)}," for rule in rules), "] });"]


def _javascript(value: Any) -> str:
    if isinstance(value, dict):
        keys = {key: key if key.isidentifier() else json.dumps(key) for key in value}
        return f"{{ {', '.join(f'{keys[key]}: {_javascript(value[key])}' for key in value)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_javascript, value))}]"
    return json.dumps(value)
