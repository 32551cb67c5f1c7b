"""Names the slips of copying and pasting that a parser reports as something else."""

import re
from collections import deque
from itertools import islice

from sse_chaos.core.profile.problems import Problem

_SEARCHED = 200  # characters of each line
# What the problem's message holds, what its line or the one before holds, and what to say.
_HINTS = [
    ("not YAML", r"^ *```", "remove the Markdown fence (```)"),
    ("tab character|cannot start any token", r"^[ -]*\t", "indent with spaces, not tabs"),
    ("alias|no anchor", r"(^|[\s\[,])\*", "text that starts with * needs quotes"),
    ("", r"^[ -]*(\w+:)?\xa0", "replace the no-break space (U+00A0) with a plain one"),
    (
        "not YAML|unknown key|//",
        r'^([^"]|"[^"]*")*?(?<![^\s,{\[])(//|/\*\s)',
        "a comment starts with #, not with // or /*",
    ),
]


def with_hints(problems: list[Problem], text: str) -> list[Problem]:
    """Adds a hint to the first problem only, since the others probably follow from it."""
    first = problems[0]
    if "the limit of" in first.message:
        return problems
    lines = islice(re.finditer(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)", text), first.line or 1)
    near = [line[1][:_SEARCHED] for line in deque(lines, maxlen=2)]
    for in_message, in_line, hint in _HINTS:
        if re.search(in_message, first.message) and any(re.search(in_line, line) for line in near):
            return [first._replace(message=f"{first.message}; {hint}"), *problems[1:]]
    return problems
