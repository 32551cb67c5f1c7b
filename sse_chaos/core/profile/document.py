"""Reads YAML or JSON text into maps and lists, within limits, and finds the line of a path.

YAML is built from the parser's events: that keeps each plain scalar's spelling, runs no
constructor, and counts an alias's size before anything expands it.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

import yaml
from yaml.reader import ReaderError

from sse_chaos.core.budget import Reservation
from sse_chaos.core.profile.problems import Path, Problem, ProfileError
from sse_chaos.core.values import MOST_MISTAKES, Plain, camel

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_CORE_TAGS = "tag:yaml.org,2002:"
_HALF_A_PAIR = "some text holds half of a surrogate pair"
# The bytes that Python spends on a map that becomes a model, and on any other value.
_MAP_WEIGHT = 700
_VALUE_WEIGHT = 80


class ProfileLimits(NamedTuple):
    """How large a profile may be."""

    size: int = 8 << 20  # bytes, with aliases expanded
    rules: int = 10_000
    depth: int = 64


def decode(data: bytes) -> str:
    """YAML and JSON allow the same encodings: UTF-8, UTF-16 and UTF-32."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = f"byte 0x{data[error.start]:02x} is not valid here; save the file as UTF-8"
        raise ProfileError([Problem(message, line=line)]) from None


def read(text: str, limits: ProfileLimits, memory: Reservation | None = None) -> Any:
    """Adds to `memory` what the data will take once it is validated."""
    memory = memory or Reservation()

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        memory.add(_MAP_WEIGHT)
        value = dict(pairs)
        if len(value) < len(pairs):
            raise ValueError("a key is repeated")
        return value

    if text.lstrip().startswith("{"):
        # Not all JSON is YAML 1.1: it has no surrogate pairs, and takes U+2028 for a line break.
        memory.add(sys.getsizeof(text) + _VALUE_WEIGHT * (text.count(",") + text.count("[")))
        try:
            value = json.loads(text, object_pairs_hook=unique, parse_constant=Plain)
        except (ValueError, RecursionError):
            pass  # YAML reads it, or says where it is wrong
        else:
            check_plain_data(value, limits.depth)
            return value
    try:
        return _Builder(text, limits, memory).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line = min(mark.line + 1, len(text.splitlines())) if mark else None
        start = error.context_mark.line + 1 if error.context_mark else line
        if "nesting depth" in str(error.problem):  # the parser's own limit, met as it looks ahead
            message = f"nested deeper than the limit of {limits.depth}"
            raise ProfileError([Problem(message, line=line)]) from None
        context = f", {error.context} from line {start}" if error.context else ""
        raise ProfileError([Problem(f"not YAML: {error.problem}{context}", line=line)]) from None
    except UnicodeEncodeError:
        raise ProfileError(_HALF_A_PAIR) from None
    except ReaderError as error:
        line = text.count("\n", 0, text.find(chr(max(error.character, 0)))) + 1
        raise ProfileError([Problem(f"not YAML: {error.reason}", line=line)]) from None


def parsed_weight(data: bytes) -> int:
    """The most that JSON text takes while it is parsed into plain maps and lists."""
    return 3 * len(data) + _VALUE_WEIGHT * (2 * data.count(b"{") + sum(map(data.count, b",[")))


def check_plain_data(value: Any, depth: int) -> None:
    """Checks the depth and the text of data that was not read as YAML."""
    level = [value]
    for _ in range(depth):
        level = [
            item
            for parent in level
            if isinstance(parent, dict | list)
            for item in (parent.values() if isinstance(parent, dict) else parent)
        ]
    if any(isinstance(item, dict | list) for item in level):
        raise ProfileError(f"nested deeper than the limit of {depth}")
    try:
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except UnicodeEncodeError:
        raise ProfileError(_HALF_A_PAIR) from None
    except (TypeError, ValueError) as error:
        raise ProfileError(f"holds a value that JSON cannot: {error}") from None


class _Built(NamedTuple):
    value: Any
    size: int
    depth: int
    weight: int  # in memory, for each place where it is used


def _refusal(event: Any, message: str, path: Path = ()) -> ProfileError:
    return ProfileError([Problem(message, path, event.start_mark.line + 1)])


class _Builder:
    """Builds one YAML document from the parser's events, and counts its size as it goes."""

    def __init__(self, text: str, limits: ProfileLimits, memory: Reservation) -> None:
        self._events: Iterator[Any] = yaml.parse(text, _LOADER)
        self._limits = limits
        self._memory = memory
        self._anchors: dict[str, _Built] = {}
        self._size = 0
        self._repeats: list[Problem] = []

    def document(self) -> Any:
        document = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._node(next(self._events), ()).value
                if value is not None and document is not None:
                    raise _refusal(event, "a second document starts here; a profile is one")
                document = document if value is None else value
        if self._repeats:
            raise ProfileError(self._repeats)
        return document

    def _node(self, event: Any, path: Path) -> _Built:
        before, weight_before = self._size, self._memory.size
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _refusal(event, f"no anchor is named {event.anchor!r}", path)
            built = self._anchors[event.anchor]
            self._spend(event, built.size, len(path) + built.depth)
            self._memory.add(built.weight)
            return built
        if event.tag not in (None, "!") and event.tag.removeprefix(_CORE_TAGS) not in (
            *("str", "int", "float", "bool", "null", "map", "seq"),
        ):
            raise _refusal(event, f"the tag {event.tag!r} is not supported", path)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._spend(event, len(event.value) + 1, 0)
            self._memory.add(_VALUE_WEIGHT + sys.getsizeof(event.value))
            value, depth = _scalar(event), 0
        else:
            self._spend(event, 1, len(path) + 1)
            is_map = isinstance(event, yaml.MappingStartEvent)
            self._memory.add(_MAP_WEIGHT if is_map else _VALUE_WEIGHT)
            value, depth = self._map(path) if is_map else self._list(path)
        built = _Built(value, self._size - before, depth, self._memory.size - weight_before)
        if event.anchor is not None:
            self._anchors[event.anchor] = built
        return built

    def _spend(self, event: Any, size: int, depth: int) -> None:
        self._size += size
        if self._size > self._limits.size + 2:
            limit = f"{self._limits.size:,} bytes"
            raise _refusal(event, f"larger than the limit of {limit}, with its aliases expanded")
        if depth > self._limits.depth:
            raise _refusal(event, f"nested deeper than the limit of {self._limits.depth}")

    def _list(self, path: Path) -> tuple[list[Any], int]:
        items: list[Any] = []
        depth = 0
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            if path == ("rules",) and len(items) == self._limits.rules:
                raise _refusal(event, f"more than the limit of {len(items):,} rules", path)
            item = self._node(event, (*path, len(items)))
            items.append(item.value)
            depth = max(depth, item.depth)
        return items, depth + 1

    def _map(self, path: Path) -> tuple[dict[str, Any], int]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        depth = 0
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise _refusal(event, "a key should be text", path)
            key = event.value
            self._node(event, path)
            item = self._node(next(self._events), (*path, key))
            depth = max(depth, item.depth)
            if key == "<<" and not event.style:
                for other in item.value if isinstance(item.value, list) else [item.value]:
                    if not isinstance(other, dict):
                        raise _refusal(event, "only maps can be merged with '<<'", path)
                    merged |= {name: other[name] for name in other if name not in merged}
            elif key in own:
                self._repeats += _refusal(event, "the key is repeated", (*path, key)).problems
                if len(self._repeats) == MOST_MISTAKES:
                    raise ProfileError(self._repeats)
            else:
                own[key] = item.value
        return merged | own, depth + 1


def _scalar(event: Any) -> str | None:
    quoted = event.tag in ("!", _CORE_TAGS + "str") or (event.style and event.tag is None)
    if quoted:
        return str(event.value)
    return None if event.value in _NULLS else Plain(event.value)


def _lines_of(wanted: set[Path], text: str) -> dict[Path, int]:
    """Goes by the parser's events, since a tree of nodes takes 200 times the text's memory."""
    lines: dict[Path, int] = {}
    events: Iterator[Any] = takewhile(lambda _: len(lines) < len(wanted), yaml.parse(text, _LOADER))

    def note(event: Any, path: Path, named_by: Any) -> None:
        if path not in wanted:
            depth = int(isinstance(event, yaml.CollectionStartEvent))
            while depth:
                event = next(events)
                depth += isinstance(event, yaml.CollectionStartEvent)
                depth -= isinstance(event, yaml.CollectionEndEvent)
            return
        lines[path] = named_by.start_mark.line + 1
        if isinstance(event, yaml.MappingStartEvent):
            while isinstance(key := next(events), yaml.ScalarEvent):
                note(next(events), (*path, camel(key.value)), key)
        elif isinstance(event, yaml.SequenceStartEvent):
            place = 0
            while not isinstance(item := next(events), yaml.SequenceEndEvent):
                note(item, (*path, place), item)
                place += 1

    with suppress(StopIteration):  # all were found
        for event in events:
            if isinstance(event, yaml.CollectionStartEvent):
                note(event, (), event)
    return lines


def with_lines(problems: list[Problem], text: str) -> list[Problem]:
    """Gives each problem the line of its key, or of the nearest thing that holds it."""
    paths = [tuple(camel(s) if isinstance(s, str) else s for s in p.path) for p in problems]
    wanted = {path[:length] for path in paths for length in range(len(path) + 1)}
    try:
        lines = _lines_of(wanted, text)
    except yaml.YAMLError:
        return problems  # JSON that is not YAML: the key alone says where
    placed = []
    for problem, path in zip(problems, paths, strict=True):
        known = [lines[path[:n]] for n in range(len(path) + 1) if path[:n] in lines]
        placed.append(problem._replace(line=known[-1] if known else None))
    return sorted(placed, key=lambda problem: problem.line or 0)
