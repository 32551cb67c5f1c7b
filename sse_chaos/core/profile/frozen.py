"""Turns what happened into a deterministic profile: each fault is tied to one place."""

import json
import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import yaml

from sse_chaos.core.choosing.firing import Firing, FrozenPlace
from sse_chaos.core.choosing.history import History
from sse_chaos.core.faults.inject import Inject
from sse_chaos.core.framing.message import exact_keys
from sse_chaos.core.framing.websocket import SocketMessage
from sse_chaos.core.profile import Profile, ProfileLimits
from sse_chaos.core.rules.rule import Moment, Rule, TriggerRule
from sse_chaos.core.rules.selectors import Request, RequestSelector, url_matches
from sse_chaos.core.values import Plain, as_json

_WHEN_KEYS = (
    *("name", "attempt", "onNth", "everyNth", "firstN", "afterN"),
    *("probability", "limit", "forMs"),
)
_CLOCK_KEYS = ("afterMs", "idleMs", "moment")
_PLACE_SIZE = 100  # bytes, at most, for a frozen rule's numbers and their keys

Keys = dict[str, Any]


class FreezeError(Exception):
    """What happened cannot be written as a profile. The message says what to change."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class _Frozen(NamedTuple):
    name: str
    order: tuple[int, ...]
    shared: Keys  # the same object for all firings of one rule
    own: Keys  # what this firing settled on, where None removes a key
    attempt: int | None
    nth: int | None

    def keys(self) -> Keys:
        removed = {key for key, value in self.own.items() if value is None}
        return {key: value for key, value in (self.shared | self.own).items() if key not in removed}


class Freezer:
    """Collects applied faults in the order of the log, and writes the profile that repeats them.

    Each fault becomes a rule of its own. If that would bring the profile near `limits`, faults
    that differ only in their place share a rule.
    """

    def __init__(self, limits: ProfileLimits | None = None) -> None:
        self._limits = limits
        self._frozen: list[_Frozen] = []
        self._shared: dict[int, tuple[Rule, Keys, int]] = {}  # by the rule's id, with their size
        self._size = 0

    def add(self, name: str, firing: Firing, aim: Keys | None = None) -> None:
        """`aim` overrides the rule's request selectors and the firing's attempt."""
        rule = firing.rule
        if id(rule) not in self._shared:
            keys = {key: value for key, value in rule.document().items() if key not in _WHEN_KEYS}
            origins = [*(keys.pop("frozenFrom", None) or ()), name]
            keys["frozenFrom"] = origins if origins[1:] else name
            self._shared[id(rule)] = (rule, {"fault": rule.fault, **keys}, len(json.dumps(keys)))
        _, shared, size = self._shared[id(rule)]
        options = rule.all_keys()
        own = {key: value for key, value in firing.resolved.items() if key in options}
        if firing.place is not None and isinstance(rule, TriggerRule):
            own |= dict.fromkeys(_CLOCK_KEYS) | _place_keys(firing.place)
            if "afterMs" in (firing.place.keys or ()):
                own["when"] = None
        own |= aim or {}
        attempt, nth = own.pop("attempt", firing.attempt), own.pop("onNth", firing.nth)
        self._frozen.append(_Frozen(name, firing.order, shared, own, attempt, nth))
        self._size += size + len(name) + len(json.dumps(own)) + _PLACE_SIZE
        for silence in firing.later_silences or ():
            self.add(name, silence, aim)

    def add_trigger(
        self, name: str, firing: Firing, request: Request, streams: "StreamOrder"
    ) -> None:
        """A trigger has no attempt, so its stream is named by its path and its turn there."""
        pattern = request.path + "$"
        aim: Keys = dict.fromkeys(RequestSelector.all_keys())
        aim["transport"] = request.direction and "websocket"
        self.add(
            name, firing, aim | {"urlPattern": pattern, "attempt": streams.turn(request, pattern)}
        )

    def add_as_first(self, name: str, firing: Firing, request: Request) -> None:
        """Aims the fault at the first attempt at this request, whichever attempt it was."""
        if firing.place is not None and firing.place.replayed is not None:
            firing = _as_injection(firing, firing.place, firing.place.replayed)
        aim = {"urlPattern": request.path + "$", "method": [request.method], "attempt": 1}
        self.add(name, firing, aim)

    def document(self, profile: Profile, seed: int, settle_ms: float | None) -> Keys:
        """`settle_ms` is the wait that endings had, unless they gave their own."""
        limits = self._limits
        inlined = [file for fixture, file in profile.fixtures if fixture.file and file]
        if limits and sum(len(file.data) for file in inlined if not file.shared) > limits.size:
            raise _too_large(f"{limits.size:,} bytes")
        crowded = limits and (len(self._frozen) > limits.rules or self._size > limits.size // 2)
        places = _merged(self._frozen) if crowded else ((f, f.attempt, f.nth) for f in self._frozen)
        rules = []
        times: Counter[str] = Counter()
        for frozen, attempt, nth in places:
            times[frozen.name] += 1
            rule = {"name": f"{frozen.name}.{times[frozen.name]}", **frozen.keys()}
            rules.append(rule | {"attempt": attempt} | ({} if nth is None else {"onNth": nth}))
        kept = {
            "claim": profile.claim,
            "fixtures": [fixture.portable(file) for fixture, file in profile.fixtures],
            "framings": [framing.document() for framing in profile.framings],
        }
        wait = {} if settle_ms is None else {"settleMs": settle_ms}
        document = {"seed": seed, **wait, "rules": rules} | {k: v for k, v in kept.items() if v}
        if limits is not None:
            _check_fits(document, limits)
        return document


class StreamOrder:
    """A scope's streams in the order of their start, which is how attempts count them."""

    def __init__(self, requests: Iterable[Request]) -> None:
        self._numbers: dict[int, int] = {}  # by the request's id
        # By a path or a pattern, and a socket's direction.
        self._by_path: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        self._matching: dict[tuple[str, str | None], list[int]] = {}
        for number, request in enumerate(requests):
            self._numbers[id(request)] = number
            self._by_path[request.path, request.direction].append(number)

    def turn(self, request: Request, pattern: str) -> int:
        """The request's attempt, for a rule whose only request selector is `pattern`."""
        if (key := (pattern, request.direction)) not in self._matching:
            end = pattern[:-1].rpartition("*")[2]  # rules out most paths cheaply
            self._matching[key] = sorted(
                number
                for (path, direction), numbers in self._by_path.items()
                if direction == request.direction
                and path.endswith(end)
                and url_matches(pattern, Request("GET", path))
                for number in numbers
            )
        return bisect(self._matching[key], self._numbers[id(request)])


def check_answered_as_first(profile: Profile, request: Request, earlier: list[Request]) -> None:
    """Refuses to freeze a request alone if its fixture's answer came from the `earlier` ones."""
    for fixture, file in profile.fixtures:
        before = [*filter(fixture.selects_url, earlier)] if fixture.selects_url(request) else []
        attempts = fixture.attempt or ()
        in_turn = fixture.on_reconnect == "continue" or (
            file is not None and file.har is not None and len(file.har.answers_to(request)) > 1
        )
        if (1 in attempts) != (len(before) + 1 in attempts) or (
            in_turn and any(other.path == request.path for other in before)
        ):
            raise FreezeError(
                "not_repeatable",
                "no profile repeats this request alone, since its fixture answers a first request"
                " otherwise; freeze the whole scope",
            )


def freeze(firings: Iterable[tuple[str, Firing]], profile: Profile, seed: int) -> Keys:
    """One rule for each of `firings`: applied log entries in order, each with its rule's name."""
    freezer = Freezer()
    for name, firing in firings:
        freezer.add(name, firing)
    return freezer.document(profile, seed, profile.settle_ms)


def _place_keys(place: FrozenPlace) -> Keys:
    if place.keys is not None:
        return place.keys
    numbers = zip(Moment.model_fields, (*place.counts, place.partial), strict=True)
    return {"moment": {key: number for key, number in numbers if number}}


def _as_injection(firing: Firing, place: FrozenPlace, replayed: History) -> Firing:
    """A first attempt has no previous stream to replay, so the profile must hold the events."""
    if replayed.lost:
        raise FreezeError("entries_lost", "the replayed events are gone; raise --max-memory")
    if isinstance(replayed.events[0], SocketMessage):
        send = [event.keys() for event in replayed.events if isinstance(event, SocketMessage)]
    elif replayed.events[0].separator:
        send = [{"data": event.data} for event in replayed.events]
    else:
        send = [exact_keys(b"".join(event.raw for event in replayed.events))]
    rule = Inject.model_validate({"send": send})
    return replace(firing, rule=rule, resolved={}, place=replace(place, keys=None))


def _merged(frozen: list[_Frozen]) -> Iterator[tuple[_Frozen, Any, Any]]:
    """Each with its `attempt` and its `onNth`, which are now lists."""
    alike: dict[tuple[str, str], list[_Frozen]] = defaultdict(list)
    texts: dict[int, str] = {}
    # Where several act on one event, their order in the profile decides.
    for one in sorted(frozen, key=lambda one: one.order):
        if id(one.shared) not in texts:
            texts[id(one.shared)] = json.dumps([one.name, one.shared])
        alike[texts[id(one.shared)], repr(one.own)].append(one)
    for same in alike.values():
        pairs = [(one.attempt, one.nth) for one in same]
        by_attempt = _blocks(pairs)
        by_nth = [block[::-1] for block in _blocks([pair[::-1] for pair in pairs])]
        for attempts, nths in min(by_attempt, by_nth, key=len):
            yield same[0], attempts, None if nths == [None] else nths


def _blocks(pairs: list[tuple[Any, Any]]) -> list[tuple[list[Any], ...]]:
    """The same pairs as products of two lists. Rows with the same columns share a product."""
    columns: dict[Any, dict[Any, None]] = defaultdict(dict)
    for row, column in pairs:
        columns[row][column] = None
    rows: dict[tuple[Any, ...], list[Any]] = defaultdict(list)
    for row, its_columns in columns.items():
        rows[tuple(its_columns)].append(row)
    return [(its_rows, list(its_columns)) for its_columns, its_rows in rows.items()]


def _too_large(limit: str) -> FreezeError:
    return FreezeError(
        "too_large",
        f"the frozen profile would be past the limit of {limit}; freeze one request, or put the"
        " fixtures' files in --fixtures",
    )


def _check_fits(document: Keys, limits: ProfileLimits) -> None:
    """Measures the document as JSON, which is quicker to write than YAML and never shorter."""
    if len(document["rules"]) > limits.rules:
        raise _too_large(f"{limits.rules:,} rules")
    parts: list[Keys] = [document | {"rules": []}, *document["rules"]]
    if any(size > limits.size for size in accumulate(len(json.dumps(part)) for part in parts)):
        raise _too_large(f"{limits.size:,} bytes")


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        """Quotes what the profile loader, unlike YAML 1.1, would take for a number."""
        quoted = as_json(Plain(text)) != text or re.search(r"[\n\x85\u2028\u2029]", text)
        node: yaml.Node = self.represent_scalar("tag:yaml.org,2002:str", text, '"' * bool(quoted))
        return node


_Dumper.add_representer(str, _Dumper.represent_text)


def to_yaml(profile: dict[str, Any]) -> str:
    """A profile's plain data as text that loads to the same."""
    text: str = yaml.dump(
        profile,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None if profile.get("rules") else False,
        width=1 << 20,
    )
    return text
