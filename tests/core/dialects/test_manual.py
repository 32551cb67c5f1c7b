"""The tables of docs/dialects.md say what the dialects do."""

import re
from pathlib import Path

from sse_chaos.core.dialects import DIALECTS, LLM_DIALECTS
from sse_chaos.core.dialects.dialect import StreamError, at
from sse_chaos.core.framing.record import Record, Role

PAGE = Path(__file__).parents[3] / "docs" / "dialects.md"


def table(head):
    """The rows under a heading row, each cell as the list of its code spans."""
    rows = PAGE.read_text(encoding="utf-8").split(head)[1].split("\n\n")[0].splitlines()[2:]
    assert rows
    return [[re.findall("`(.+?)`", cell) for cell in row.split("|")[1:-1]] for row in rows]


def test_the_names_of_the_sse_dialect():
    for kinds, names in table("| Kind | Names |"):
        for name in names:
            assert DIALECTS["sse"].kinds(Record(b"", Role.EVENT, name)) == set(kinds)


def test_the_error_codes():
    for dialects, [where], *codes in table("| Dialect | Where |"):
        for name in dialects:
            for error, [code] in zip(("overloaded", "rate-limit", "server"), codes, strict=True):
                [message] = DIALECTS[name].error(StreamError(error, "sse"))
                named = {":exception-type": message.event}
                assert str(at(named | message.data, *where.split("."))) == code


def test_every_dialect_that_answers_has_its_row():
    assert {name for [name], *_ in table("| Dialect | Keys |")} == set(LLM_DIALECTS)
