"""Reads SSE as the WHATWG standard does, apart from the proxy's own framer."""

import re


def events_in(body):
    """Each dispatched event, as its name and its data."""
    events, name, data = [], "", []
    for line in re.split(r"\r\n|\r|\n", body.decode("utf-8-sig", "replace"))[:-1]:
        field, _, value = line.partition(":")
        if not line:
            if data:
                events.append((name or "message", "\n".join(data)))
            name, data = "", []
        elif field == "event":
            name = value.removeprefix(" ")
        elif field == "data":
            data.append(value.removeprefix(" "))
    return events
