"""Events for the dialects' tests."""

import json

from sse_chaos.core.dialects import DIALECTS
from sse_chaos.core.framing import FRAMERS
from sse_chaos.core.framing.record import Record, Role


def event(data, name=None):
    text = data if isinstance(data, str) else json.dumps(data)
    return Record(text.encode(), Role.EVENT, name or "message")


def events(messages, named=True):
    return [event(message.text, message.event if named else None) for message in messages]


def events_in(name, messages, named=True):
    """As that dialect sends them: in its own framing if it has one, where every event is named."""
    if (framing := DIALECTS[name].own_framing) is None:
        return events(messages, named)
    return [record for message in messages for record in FRAMERS[framing]().records(message)]


def spoilt(value, odd):
    """Each copy of a JSON value in which one part is replaced by `odd`."""
    yield odd
    if isinstance(value, dict):
        for key, item in value.items():
            yield from ({**value, key: each} for each in spoilt(item, odd))
    elif isinstance(value, list) and value:
        yield from ([each, *value[1:]] for each in spoilt(value[0], odd))
