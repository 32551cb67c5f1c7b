"""Words that both kinds of hunt use for a run of the test."""

import re
from collections.abc import Iterable, Iterator

from sse_chaos.printable import printable
from sse_chaos.search.subjects.command import Outcome
from sse_chaos.server.scopes.log import Entry

_SHOWN_LINES = 15  # at each end of each of the test's outputs
_SHOWN_WIDTH = 300
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Playwright's list of attachments would crowd out the error, and the next run deletes the files.
_ATTACHMENT = re.compile(r"^ +attachment #\d+: .*─\r?\n(?:.*\n){1,10}? +─+\r?$", re.MULTILINE)


def lines_of(output: bytes) -> list[str]:
    """Without colours, attachments and blank lines, and each cut to a width that can be read."""
    text = _COLOUR.sub("", output.decode(errors="replace")).expandtabs()
    return [line[:_SHOWN_WIDTH] for line in _ATTACHMENT.sub("", text).splitlines() if line.strip()]


def describe_output(outcome: Outcome) -> Iterator[str]:
    for name, data in (("stdout", outcome.stdout), ("stderr", outcome.stderr)):
        lines = lines_of(data)
        if (hidden := len(lines) - 2 * _SHOWN_LINES) > 1:
            lines[_SHOWN_LINES:-_SHOWN_LINES] = [f"[{hidden:,} lines left out]"]
        if lines:
            yield f"The test's {name}:"
            yield from ("  | " + printable(line) for line in lines)


def describe_outcome(outcome: Outcome) -> str:
    if outcome.exit_code is None:
        return "timed out"
    if outcome.exit_code < 0:
        return f"died of signal {-outcome.exit_code}"
    return "passed" if outcome.ok else f"failed with exit {outcome.exit_code}"


def describe_faults(entries: Iterable[Entry], most: int = 20) -> Iterator[str]:
    distinct = list(dict.fromkeys(map(_describe_entry, entries)))
    yield from distinct[:most]
    if len(distinct) > most:
        yield f"  and {len(distinct) - most:,} more"


def _describe_entry(entry: Entry) -> str:
    detail = entry["detail"]
    line = f"{entry['type']} {detail['url']}"
    if detail["attempt"] != 1:
        line += f", attempt {detail['attempt']}"
    if detail.get("eventType") is not None:
        line += f", chunkIndex {detail['chunkIndex']}: {detail['eventType']} {detail['data'][:60]}"
    return "  " + printable(line[:_SHOWN_WIDTH])
