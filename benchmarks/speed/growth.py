"""Work that can be made ten times as large, to see whether sse-chaos's cost keeps in step."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.speed.client import fetch
from benchmarks.speed.events import EVENT_SIZE, body_of, check_arrival, event
from benchmarks.speed.loads import flood
from benchmarks.speed.peers import CHAOS, TWO_RULES, Peer, Rig

_EVERY_EVENT = {"rules": [{"fault": "duplicate"}]}


def _events(rig: Rig, peer: Peer, count: int) -> None:
    flood(rig, peer, count)


def _event_size(rig: Rig, peer: Peer, size: int) -> None:
    flood(rig, peer, 3, size)


def _scopes(rig: Rig, peer: Peer, count: int) -> None:
    """All are made first; then each has a stream and its log read, and is reset."""
    for scope in range(count):
        peer.control("PUT", f"/profile?scope={scope}", _EVERY_EVENT)
    for scope in range(count):
        response, _ = fetch(peer.port, f"/__chaos/s/{scope}/flood/1/{EVENT_SIZE}/{EVENT_SIZE}")
        check_arrival(body_of(response), [event(0)] * 2)
        peer.control("GET", f"/log?scope={scope}")
        peer.control("POST", f"/reset?scope={scope}")


def _log(rig: Rig, peer: Peer, entries: int) -> None:
    """A fault on every event; then the log and the request's timeline are read."""
    peer.control("PUT", "/profile", _EVERY_EVENT)
    flood(rig, peer, entries)
    peer.control("GET", "/requests/1")


class Work(NamedTuple):
    name: str
    unit: str
    large: int
    run: Callable[[Rig, Peer, int], None]


WORKS = (
    Work("events", "events in a stream", 300_000, _events),
    Work("event size", "bytes an event, in 1 KiB chunks", 10_000_000, _event_size),
    Work("scopes", "scopes", 500, _scopes),
    Work("log", "log entries", 10_000, _log),
)


def cpu_seconds(rig: Rig, work: Work, size: int) -> float:
    """After a small first go, since what is paid only once would flatter the larger size."""
    with rig.running(CHAOS, TWO_RULES) as peer:
        work.run(rig, peer, size // 10 + 1)
        peer.control("POST", "/reset")
        before = peer.cpu_seconds()
        work.run(rig, peer, size)
        return peer.cpu_seconds() - before
