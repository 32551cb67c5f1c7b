import pytest

from sse_chaos.core.dialects import DIALECTS, recognise


@pytest.fixture
def read():
    """Reads events as a stream does: gives the dialect's name, and each event's kinds as text."""

    def read(events):
        dialect, kinds = None, []
        for event in events:
            dialect = dialect or recognise(event)
            kinds.append("+".join(sorted((dialect or DIALECTS["sse"]).kinds(event))) or "raw")
        return dialect.name if dialect else "sse", kinds

    return read
