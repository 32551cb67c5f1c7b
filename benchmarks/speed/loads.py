"""The loads. Each runs once against one peer, and fails unless every event is accounted for."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import NamedTuple

from benchmarks.speed.channels import PLAIN
from benchmarks.speed.client import Streams, fetch
from benchmarks.speed.events import (
    EVENT_SIZE,
    body_of,
    chat_event,
    check_arrival,
    event,
    numbers_after,
    sent_ns,
)
from benchmarks.speed.peers import CHAOS, TWO_RULES, Peer, Rig

RATE = 20  # events a second, on each paced stream
CROWD_RATE = 0.5
_PIECE = 1024  # the most bytes in one of a flood's HTTP chunks


class Flood(NamedTuple):
    events_a_second: float
    cpu_seconds: float
    busy: float  # the share of the time for which the proxy was at work


class Paced(NamedTuple):
    latencies_ms: list[float]
    delayed_ms: list[float]  # those of the streams that a `delay` acted on
    cpu_us_an_event: float


class Crowd(NamedTuple):
    kib_a_stream: float
    control_ms: list[float]


def flood(rig: Rig, peer: Peer, count: int, size: int = EVENT_SIZE) -> Flood:
    """One stream, as fast as it will go."""
    path = f"/flood/{count}/{size}/{_PIECE}"
    return _flood(rig, peer, path, count, partial(event, size=size))


def chat_flood(rig: Rig, peer: Peer, count: int) -> Flood:
    """The same, with a model's chunks for events."""
    return _flood(rig, peer, f"/chat/{count}", count, chat_event)


def _flood(rig: Rig, peer: Peer, path: str, count: int, spell: Callable[[int], bytes]) -> Flood:
    room = 4096 + int(count * len(spell(count)) * 1.2)
    fetch(rig.upstream.port, path, room)  # the upstream makes the bytes once
    cpu = peer.cpu_seconds()
    response, seconds = fetch(peer.port, path, room)
    cpu = peer.cpu_seconds() - cpu
    numbers = numbers_after(count, peer.faults().get(1, []))
    check_arrival(body_of(response), [spell(number) for number in numbers])
    return Flood(count / seconds, cpu, cpu / seconds)


def paced(rig: Rig, peer: Peer, count: int, seconds: float, protocol: str = PLAIN) -> Paced:
    """`count` streams at `RATE`, with each event's time from the upstream to the client."""
    events = round(seconds * RATE)
    with closing(Streams(rig.upstream.port)) as streams, _no_collections():
        streams.open(peer.port, "/hold", count, protocol)
        cpu = peer.cpu_seconds()
        streams.pace(events, RATE)
        streams.read_for(seconds + 1)  # the work of ending streams must not fall on late events
        cpu = peer.cpu_seconds() - cpu
        streams.read_to_the_end()
    return Paced(*_latencies_ms(peer, streams, events), cpu / (count * events) * 1e6)


def crowd(rig: Rig, peer: Peer, count: int, events: int) -> Crowd:
    """`count` open streams at `CROWD_RATE`. Meanwhile, sse-chaos gets a test's control calls."""
    control_ms: list[float] = []
    before = peer.resident_kib()
    with closing(Streams(rig.upstream.port)) as streams, _no_collections():
        streams.open(peer.port, "/hold", count)
        streams.pace(events, CROWD_RATE)
        until = time.monotonic() + events / CROWD_RATE
        while time.monotonic() < until:
            streams.read_for(0.02)
            if peer.name == CHAOS:
                control_ms += _time_control_calls(peer)
        after = peer.resident_kib()
        streams.read_to_the_end()
    _latencies_ms(peer, streams, events)
    return Crowd((after - before) / count, control_ms)


def _time_control_calls(peer: Peer) -> Iterator[float]:
    for method, path, body in (
        ("GET", "/health", None),
        ("PUT", "/profile?scope=other", TWO_RULES),
        ("GET", "/log", None),
        ("POST", "/reset?scope=other", None),
    ):
        start = time.perf_counter()
        peer.control(method, path, body)
        yield (time.perf_counter() - start) * 1000


def _latencies_ms(peer: Peer, streams: Streams, events: int) -> tuple[list[float], list[float]]:
    """Checks every stream first. Event 0, which only opens a stream, has no time in it."""
    faults, latencies, delayed = peer.faults(), [], []
    for request, capture in enumerate(streams.captures, 1):
        body = body_of(bytes(capture.response))
        numbers = numbers_after(events + 1, faults.get(request, []))
        places = range(0, len(body) - EVENT_SIZE + 1, EVENT_SIZE)
        times = [sent_ns(body[place : place + EVENT_SIZE]) for place in places]
        padded = times + [0] * len(numbers)
        check_arrival(body, [event(*pair) for pair in zip(numbers, padded, strict=False)])
        pairs = zip(times, capture.arrivals_ns(), strict=True)
        own = [(arrived - sent) / 1e6 for sent, arrived in pairs if sent]
        latencies += own
        if any(kind == "sse:delay" for kind, _ in faults.get(request, [])):
            delayed += own
    return latencies, delayed


@contextmanager
def _no_collections() -> Iterator[None]:
    """A pause in the client would be counted against the proxy."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
