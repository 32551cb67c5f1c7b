"""Profiles: from text or plain data to named rules and fixtures. A bad one makes nothing."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from weakref import finalize

from pydantic import ValidationError

from sse_chaos.core.budget import Reservation, Share
from sse_chaos.core.profile import document
from sse_chaos.core.profile.chaos_maker import without_empty_sections
from sse_chaos.core.profile.document import ProfileLimits
from sse_chaos.core.profile.fixture import Fixture, FixtureFile, Framing, ReadFile
from sse_chaos.core.profile.hints import with_hints
from sse_chaos.core.profile.problems import Path, Problem, ProfileError, problems_of
from sse_chaos.core.profile.schema import ProfileDocument
from sse_chaos.core.profile.stored import with_origins
from sse_chaos.core.rules.rule import Rule

__all__ = ["FixtureFile", "ProfileError", "ProfileLimits"]

_GROUPED = ("sse", "websocket")  # the sections that group rules by fault
_INHERITED = ("seed", "same_every_attempt", "settle_ms")  # from `extends`, unless they are given
_RULE_WEIGHT = 1500  # what a rule takes at work in a scope, besides its keys
_CLAIM_COPIES = 10  # a claim is kept in each spelling that a request may have it in


@dataclass(frozen=True)
class Profile:
    """A checked profile, with what it extends and the files that it names read in."""

    seed: int | None = None
    rules: dict[str, Rule] = field(default_factory=dict)  # by name, in order
    fixtures: list[tuple[Fixture, FixtureFile | None]] = field(default_factory=list)
    framings: list[Framing] = field(default_factory=list)
    claim: str | bool | None = None
    same_every_attempt: bool = False
    settle_ms: float | None = None
    given: frozenset[str] = field(default=frozenset(), compare=False)  # the keys that were written
    memory: Share | None = field(default=None, compare=False)  # counted while the profile lives

    @property
    def weight(self) -> int:
        """The memory that was counted for it and for its files."""
        shares = {share for _, file in self.fixtures if file for share in file.memory}
        return sum(share.size for share in (self.memory, *shares) if share)


def build(
    source: bytes | dict[str, Any],
    limits: ProfileLimits,
    read_ready: Callable[[str], Profile],
    read_file: ReadFile,
    memory: Reservation | None = None,
) -> Profile:
    """The readers raise LookupError, with a message, for what they do not have."""
    memory = memory or Reservation()
    before = memory.size
    read_file = cache(read_file)  # many fixtures may name one large file

    def assembled(data: Any) -> Profile:
        written = with_origins(_validate({} if data is None else data, limits))
        problems: list[Problem] = []
        base, fixtures = Profile(), []
        with _noting(problems, "extends"):
            base = base if written.extends is None else read_ready(written.extends)
        rules = _named(base.rules, written, problems)
        _check_count(len(rules), limits)
        for place, fixture in enumerate(written.fixtures):
            with _noting(problems, "fixtures", place, fixture.source_key):
                fixtures.append((fixture, fixture.read(read_file, memory)))
        if problems:
            raise ProfileError(problems)
        for rule in rules.values():
            count_rule(rule, memory)
        memory.add(_RULE_WEIGHT * len(rules) + _CLAIM_COPIES * len(str(written.claim or None)))
        return Profile(
            **{key: getattr(written if written.given(key) else base, key) for key in _INHERITED},
            rules=rules,
            fixtures=fixtures + base.fixtures,
            framings=written.framings + base.framings,
            claim=written.claim or None,
            given=frozenset(written.model_fields_set),
            memory=memory.keep(memory.size - before),
        )

    if not isinstance(source, bytes):
        document.check_plain_data(source, limits.depth)
        return assembled(source)
    if len(source) > limits.size:
        raise ProfileError(f"larger than the limit of {limits.size:,} bytes")
    text = document.decode(source)
    try:
        data = document.read(text, limits, memory)
    except ProfileError as error:
        raise ProfileError(with_hints(error.problems, text)) from None
    try:
        return assembled(data)
    except ProfileError as error:
        raise ProfileError(with_hints(document.with_lines(error.problems, text), text)) from None


def count_rule(rule: Rule, memory: Reservation) -> None:
    """The log and the audit keep a rule after its profile has gone, so a large one is counted for
    as long as it lives."""
    size = sum(len(str(getattr(rule, name))) for name in rule.model_fields_set)
    if size > _RULE_WEIGHT:
        memory.add(size)
        finalize(rule, memory.keep(size).close)


def _validate(data: Any, limits: ProfileLimits) -> ProfileDocument:
    if not isinstance(data, dict):
        raise ProfileError("a profile is a map, with keys such as 'seed' and 'rules'")
    sections = [data[name] for name in _GROUPED if isinstance(data.get(name), dict)]
    lists = [data.get("rules"), *(group for section in sections for group in section.values())]
    _check_count(sum(len(rules) for rules in lists if isinstance(rules, list)), limits)
    try:
        return ProfileDocument.model_validate(without_empty_sections(data))
    except ValidationError as error:
        raise ProfileError(problems_of(error)) from None


def _check_count(rules: int, limits: ProfileLimits) -> None:
    if rules > limits.rules:
        raise ProfileError(f"has {rules:,} rules, more than the limit of {limits.rules:,}")


@contextmanager
def _noting(problems: list[Problem], *path: str | int) -> Iterator[None]:
    try:
        yield
    except LookupError as error:
        problems.append(Problem(str(error), path))


def _named(
    inherited: dict[str, Rule], written: ProfileDocument, problems: list[Problem]
) -> dict[str, Rule]:
    lists: dict[Path, list[Rule]] = {("rules",): written.rules}
    for section in _GROUPED:
        lists |= {(section, group): listed for group, listed in getattr(written, section) or ()}
    rules = dict(inherited)
    places = Counter(rule.fault for rule in rules.values())
    for path, listed in lists.items():
        for number, rule in enumerate(listed):
            places[rule.fault] += 1
            name = rule.name or f"{rule.fault}-{places[rule.fault]}"
            if name in rules:
                message = f"another rule is already named {name!r}"
                problems.append(Problem(message, (*path, number, "name")))
            rules[name] = rule
    return rules
