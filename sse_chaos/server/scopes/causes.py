"""Says why a rule was probably never applied, from its counts and the requests that were kept.

The counts are exact. The kept requests have their secrets masked and their bodies cut, so they are
used only to put a name to the cause, never to decide whether there is a problem.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import islice
from typing import Any

from sse_chaos.core.dialects.detection import Recogniser
from sse_chaos.core.framing import FRAMERS
from sse_chaos.core.framing.record import Record
from sse_chaos.core.judges.audit import Account
from sse_chaos.core.judges.visit import is_call
from sse_chaos.core.rules.rule import COUNTING_KEYS, Level, Rule, StreamRule
from sse_chaos.core.rules.selectors import REQUEST_KEYS, RequestSelector
from sse_chaos.core.values import camel, nearest
from sse_chaos.printable import counted
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.capture.redaction import REDACTED, Redaction

_REQUESTS_READ = 300  # the latest, of the scope's own and of the untagged ones
_BYTES_READ = 32 << 10  # of a stream
_SHOWN = 120  # characters of a URL, a value or an event's data
_PAGE_FILE = re.compile(r"\w+/javascript|text/css|image/|font/", re.IGNORECASE)
_TOO_EARLY = "the matching request came before the profile was set; inject first"
_ENDINGS = {
    "upstream": "the upstream ended the stream",
    "client": "the client closed the stream",
    "fault": "another fault ended the stream",
    "error": "the upstream failed in mid-stream",
}


@dataclass(frozen=True)
class Evidence:
    """The requests that the proxy has kept, oldest first."""

    own: Sequence[Exchange]
    untagged: Sequence[Exchange]
    redaction: Redaction


def likely_cause(account: Account, evidence: Evidence) -> str:
    if account.fired and not account.noticed:
        return account.why_in_vain
    if account.triggered:
        return account.reason or "it still waits for a place between two records"
    return account.cause or _Inquiry(account, evidence).cause()


def without_options(rule: Rule) -> Rule:
    """As much of a rule as a cause needs. The texts and lists of a fault may hold megabytes."""
    options = type(rule).model_fields.keys() - Rule.model_fields.keys()
    large = (key for key in options if isinstance(getattr(rule, key), str | list | dict))
    return rule.model_copy(update=dict.fromkeys(large, ""))


def _line(exchange: Exchange) -> str:
    return f"{exchange.request.method} {exchange.request.target[:_SHOWN]}"


def _is_call(exchange: Exchange) -> bool:
    """Browsers say what a request is for only to secure origins, so its answer counts too."""
    request = replace(exchange.request, headers=exchange.headers)
    return is_call(request) and not _PAGE_FILE.match(exchange.content_type or "")


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return " or ".join(map(_shown, value[:5]))
    return repr(value)[:_SHOWN]


class _Inquiry:
    """Follows a rule's selectors from the request down to the event, and stops where they fail."""

    def __init__(self, account: Account, evidence: Evidence) -> None:
        self._account = account
        self._rule = rule = account.rule
        self._handshakes = evidence.own
        if rule.direction == "up":
            evidence = replace(evidence, own=[each.up or each for each in evidence.own])
        self._evidence = evidence
        self._mask = evidence.redaction.text
        # The kept requests are masked, so the selectors are masked alike.
        written = rule.model_dump(by_alias=True, include=set(REQUEST_KEYS), exclude_none=True)
        self._keys = evidence.redaction.rule(written)
        self._selectors = {
            key: RequestSelector.model_validate({key: value}) for key, value in self._keys.items()
        }
        self._own = self._while_in_force(evidence.own)
        self._matching = self._selected(self._own)
        self._streams = [*filter(self._is_its_stream, self._matching)]

    def cause(self) -> str:
        account = self._account
        if account.reason is not None:
            return f"it was chosen, but {self._mask(account.reason)}"
        if off := self._turned_off():
            return f"`{off}` is 0, which turns it off; give it `optional: true` if that is meant"
        own = self._of_requests() or self._of_attempts() or self._of_events() or self._of_matches()
        own += "" if account.matched else self._of_sockets()
        untagged = self._selected(self._while_in_force(self._evidence.untagged))
        if self._rule.level is not Level.REQUEST:
            untagged = [*filter(self._is_its_stream, untagged)]
        if not untagged:
            return own
        return (
            f"{own}; a matching request came with no tag ({_line(untagged[0])}): if it is this"
            " test's, it came from a worker, a second context or a backend that sends no tag, and"
            " needs the scope's own origin or a `claim`"
        )

    def _is_its_stream(self, exchange: Exchange) -> bool:
        on_sockets = self._rule.transport == "websocket"
        return bool(exchange.framing) and bool(exchange.request.direction) == on_sockets

    def _while_in_force(self, exchanges: Sequence[Exchange]) -> list[Exchange]:
        """Those that were open while the rule was in force, the latest first."""
        since, until = self._account.since, self._account.until
        during = (
            exchange
            for exchange in reversed(exchanges)
            if exchange.started < until and exchange.ended >= since
        )
        return [*islice(during, _REQUESTS_READ)]

    def _differences(self, exchange: Exchange) -> Iterator[str]:
        """The request selectors that the request does not meet."""
        request = replace(exchange.request, body=exchange.capture.body, headers=exchange.headers)
        return (key for key, one in self._selectors.items() if not one.selects_request(request))

    def _selected(self, exchanges: Iterable[Exchange]) -> list[Exchange]:
        return [
            exchange
            for exchange in exchanges
            if not any(self._differences(exchange))
            and ("method" in self._keys or "access-control-request-method" not in exchange.headers)
        ]

    def _of_sockets(self) -> str:
        """Names a socket's stream that has such events, but that the rule does not reach."""
        rule = self._rule
        if not (self._account.streams and rule.level is Level.EVENT):
            return ""
        own = self._selected(self._while_in_force(self._handshakes))
        for way in (way for exchange in own for way in exchange.both_ways):
            direction = way.request.direction
            if direction in (None, rule.socket_direction):
                continue
            if any(map(rule.selects_name, way.counts.event_types)):
                keys = ["`transport: websocket`"] * (rule.transport != "websocket")
                keys += [f"`direction: {direction}`"] * (direction != (rule.direction or "down"))
                return f"; for the messages of the WebSocket {_line(way)}, add {' and '.join(keys)}"
        return ""

    def _turned_off(self) -> str | None:
        keys = ("limit", "first_n", "probability")
        return next((camel(key) for key in keys if getattr(self._rule, key) == 0), None)

    def _of_requests(self) -> str | None:
        account = self._account
        if not account.requests and not account.streams:
            return self._no_request()
        if self._rule.level is Level.REQUEST:
            return None if account.requests else _TOO_EARLY
        if account.streams:
            return None
        if not self._matching:
            return "no answer was a stream"
        if not (calls := [*filter(_is_call, self._matching)]):
            return "only a page or its files matched, and no stream was asked for"
        return self._no_stream(max(calls, key=lambda each: bool(each.request.direction)))

    def _no_request(self) -> str:
        since = self._account.since
        earlier = (exchange for exchange in self._evidence.own[::-1] if exchange.started < since)
        missed = self._selected(islice(earlier, _REQUESTS_READ))
        if any(self._is_its_stream(each) or self._rule.level is Level.REQUEST for each in missed):
            return _TOO_EARLY
        if socket := next((each for each in self._matching if each.request.direction), None):
            return self._no_stream(socket)
        if not self._own:
            return "no request came in this scope while the rule was set"
        pattern = self._keys.get("urlPattern", "")[:_SHOWN]

        def distance(exchange: Exchange) -> tuple[int, float]:
            likeness = SequenceMatcher(None, pattern, exchange.request.path[:_SHOWN]).ratio()
            return len([*self._differences(exchange)]), -likeness - bool(exchange.framing) / 4

        closest = min([*filter(_is_call, self._own)] or self._own, key=distance)
        wanted = [f"`{key}` {_shown(self._keys[key])}" for key in self._differences(closest)]
        fails = f", which does not meet {' and '.join(wanted)}" if wanted else ""
        if not wanted and REDACTED in str(self._keys):
            fails = ", which may differ from the rule in a secret's value"
        return f"no request matched; the nearest was {_line(closest)}{fails}"

    def _no_stream(self, exchange: Exchange) -> str:
        request = _line(exchange)
        if exchange.request.direction and self._rule.transport != "websocket":
            return (
                f"{request} is a WebSocket, which a rule reaches only with `transport: websocket`"
            )
        if exchange.error is not None:
            return f"{request} failed: {exchange.error}"
        if exchange.ended_by == "fault":
            return f"another fault answered or ended {request} before it became a stream"
        if exchange.status is None:
            left = exchange.ended_by is not None
            return f"{request} {'ended with no answer' if left else 'has no answer yet'}"
        if exchange.status >= 300 or exchange.status in (101, 204):
            return f"the answer to {request} was not a stream: its status was {exchange.status}"
        media, encoding = exchange.content_type, exchange.content_encoding
        had = f"the Content-Type {_shown(media)}" if media else "no Content-Type"
        if encoding:
            had += f" and the Content-Encoding {_shown(encoding)}, which the proxy may not read"
        advice = "if it is one, add `framings`"
        if (media or "").startswith("application/json"):
            advice = f"check that the request asks for a stream, or {advice}"
        return f"the answer to {request} was not a stream: it had {had}; {advice}"

    def _of_attempts(self) -> str | None:
        account, rule = self._account, self._rule
        on_requests = rule.level is Level.REQUEST
        seen = account.requests if on_requests else account.streams
        came = f"{counted(seen, 'matching request' if on_requests else 'matching stream')} came"
        if rule.attempt is not None and min(account.missed.get("attempt", rule.attempt)) > seen:
            return f"{came}, and `attempt` is {_shown(rule.attempt)}"
        if isinstance(rule, StreamRule) and rule.needs_history and seen < 2:
            return f"{came}, and it acts only on a reconnect"
        if rule.level is not Level.EVENT and self._first_count() > seen:
            return f"{came}, and {self._counting()}"
        return None

    def _of_events(self) -> str | None:
        rule = self._rule
        if rule.level is not Level.EVENT or self._account.matched:
            return None
        if not self._streams:
            return "no event matched"
        if rule.kind == ["comment"] and not rule.event_type:
            return f"no such comment came, and {self._ending()}"
        names = {name: None for stream in self._streams for name in stream.counts.event_types}
        if not names:
            return f"no event came, and {self._ending()}"
        if rule.event_type and not any(map(rule.selects_name, names)):
            advice = nearest(rule.event_type[0], [*names][:20] if len(names) > 200 else names)
            if names.keys() == {"message"}:
                advice = "these events are all `message`, so select them by `kind` or `json`"
            wanted = [*map(self._mask, rule.event_type[:5])]
            return f"no event is named {_shown(wanted)}; {self._mask(advice)}"
        if not rule.reads_data:
            return f"no such event came while the rule was set, and {self._ending()}"
        return self._of_data(self._streams[0])

    def _of_data(self, stream: Exchange) -> str:
        rule = self._rule
        assert stream.framing is not None
        records = FRAMERS[stream.framing]().feed(bytes(stream.capture.upstream[:_BYTES_READ]))
        events = [record for record in records if record.name is not None]
        recogniser = Recogniser()
        kinds = {kind: None for event in events for kind in sorted(recogniser.kinds(event))}
        named = [event for event in events if rule.selects_name(event.name)] or events
        look = f"the events look like this: {', '.join(map(self._sample, named[:2]))}"
        if rule.kind is None or not kinds.keys().isdisjoint(rule.kind):
            keys = " and ".join(
                f"`{k}`" for k in rule.given("kind", "data_contains", "json_values")
            )
            return f"{keys} found nothing; {look}"
        dialect = recogniser.dialect()
        if type(dialect) is type(Recogniser().dialect()):
            return f"`kind` found nothing, since the dialect is unknown; {look}"
        return (
            f"`kind` is {_shown(rule.kind)}, and this {dialect.name} stream starts with only these"
            f" kinds: {', '.join(kinds)}"
        )

    def _sample(self, event: Record) -> str:
        data = self._mask(event.data[: 8 * _SHOWN], cut=True)[:_SHOWN]
        return f"{self._mask(event.name or '')[:_SHOWN]} {data!r}"

    def _of_matches(self) -> str:
        """The rule matched, so what kept it from acting was its count, chance or the time."""
        account, rule = self._account, self._rule
        unit = {Level.EVENT: "event", Level.STREAM: "stream", Level.REQUEST: "request"}
        matched = f"matched {counted(account.matched, unit[rule.level])}"
        several = rule.level is Level.EVENT and account.streams > 1
        if several:
            matched += f" in {counted(account.streams, 'stream')}"
        most = account.matched
        if several and self._streams:
            most = min(most, max(stream.counts.events_in for stream in self._streams))
        if rule.level is Level.EVENT and self._first_count() > most:
            return f"{matched}, and {self._counting()}{' in each' * several}; {self._ending()}"
        if rule.probability < 1:
            chance = f"`probability` {rule.probability:g}"
            return f"{matched}, and {chance} chose none with the seed {account.seed}"
        if rule.level is Level.REQUEST:
            return f"{matched}, but another fault acted first, or the request ended before its turn"
        if isinstance(rule, StreamRule) and (idle_ms := rule.starts_when_idle_ms) is not None:
            return f"{matched}, and none was silent for `idleMs` {idle_ms:g}; {self._ending()}"
        if isinstance(rule, StreamRule) and rule.starts_after_ms:
            return f"{matched}, and `afterMs` is {rule.starts_after_ms:g}; {self._ending()}"
        counting = "" if rule.counts_all else f" ({self._counting()})"
        return f"{matched}, but its turn{counting} never came; {self._ending()}"

    def _first_count(self) -> int:
        rule = self._rule
        places = self._account.missed.get("onNth", rule.on_nth)
        return min(places) if places else rule.every_nth or (rule.after_n or 0) + 1

    def _counting(self) -> str:
        keys = (key for key in sorted(COUNTING_KEYS) if getattr(self._rule, key) is not None)
        return ", ".join(f"`{camel(key)}` is {_shown(getattr(self._rule, key))}" for key in keys)

    def _ending(self) -> str:
        """What became of the latest matching stream."""
        if not self._streams:
            return "the stream is no longer kept"
        stream = self._streams[0]
        if stream.ended > self._account.until:
            return "the profile was replaced while the stream was open"
        if stream.ended_by is not None:
            return f"{_ENDINGS[stream.ended_by]} after {stream.duration_ms:,.0f} ms"
        return f"the stream is still {'stalled' if stream.summary()['stalled'] else 'open'}"
