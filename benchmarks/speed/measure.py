"""Runs every load against every peer, and keeps the medians."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from benchmarks.speed import growth, loads
from benchmarks.speed.channels import HTTP2, WEBSOCKET
from benchmarks.speed.peers import CHAOS, DIRECT, KIND_RULE, MITMPROXY, TWO_RULES, Rig

BARE = "sse-chaos, no rules"
DELAY_MS = 750
SOME_DELAYED, ALL_DELAYED = "a tenth", "all"
_DELAY = {"fault": "delay", "eventType": "token", "delayMs": DELAY_MS}
DELAY_RULE = {"seed": 1, "rules": [_DELAY]}  # alone, since its log overflows and would lose a drop
SOCKET_RULES = TWO_RULES | {"rules": [r | {"transport": "websocket"} for r in TWO_RULES["rules"]]}
_MITMPROXY_SHARE = 20  # its flood is so much shorter, to take seconds and not minutes


@dataclass(frozen=True)
class Sizes:
    rounds: int = 5
    side_rounds: int = 3  # for HTTP/2, the delay on a tenth, and growth
    flood: int = 500_000
    streams: int = 200
    seconds: float = 3
    crowd: int = 5000
    crowd_events: int = 2
    growth_share: int = 1  # divides each work's size


QUICK = Sizes(1, 1, flood=4000, streams=5, seconds=0.2, crowd=20, crowd_events=1, growth_share=100)


@dataclass
class Figures:
    """Each round's value, by measure and then by peer."""

    sizes: Sizes
    rounds: dict[str, dict[str, list[float]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list))
    )

    def add(self, peer: str, **values: float) -> None:
        for measure, value in values.items():
            self.rounds[measure][peer].append(value)

    def of(self, measure: str, peer: str = CHAOS) -> float | None:
        """The median, or None if that peer was left out."""
        values = self.rounds[measure].get(peer)
        return median(values) if values else None


def measure(rig: Rig, peers: Sequence[str], sizes: Sizes) -> Figures:
    """Peers take turns within a round, so that a slow spell of the machine falls on them all."""
    figures = Figures(sizes)
    proxies = [name for name in peers if name != DIRECT]
    in_python = [name for name in peers if name in (MITMPROXY, CHAOS)]
    for name in proxies:
        with rig.running(name, TWO_RULES):
            pass  # writes bytecode and certificates, as any first start does
    for number in range(sizes.rounds):
        _say(f"one stream flat out, round {number + 1} of {sizes.rounds}")
        for name in [*peers, BARE]:
            _flood(rig, figures, name)
        for name in in_python:
            with rig.running(name, KIND_RULE) as peer:
                flood = loads.chat_flood(rig, peer, _flood_size(sizes, name) // 2)
            figures.add(name, kind_rate=flood.events_a_second)
    for number in range(sizes.rounds):
        _say(f"paced streams, round {number + 1} of {sizes.rounds}")
        for name in peers:
            _paced(rig, figures, name)
        _other_protocol(rig, figures, WEBSOCKET, SOCKET_RULES)  # next to what it is compared with
        _delay(rig, figures, ALL_DELAYED, DELAY_RULE["rules"])
        if number >= sizes.side_rounds:
            continue
        _other_protocol(rig, figures, HTTP2, TWO_RULES)
        tenth = _DELAY | {"attempt": list(range(1, sizes.streams + 1, 10))}
        _delay(rig, figures, SOME_DELAYED, [*TWO_RULES["rules"], tenth])
        for work in growth.WORKS:
            large = work.large // sizes.growth_share
            small_cpu, large_cpu = (growth.cpu_seconds(rig, work, n) for n in (large // 10, large))
            figures.add(work.name, small_cpu=small_cpu, large_cpu=large_cpu)

    for name in proxies:
        _say(f"{sizes.crowd:,} open streams through {name}")
        _crowd(rig, figures, name)
    return figures


def _flood_size(sizes: Sizes, name: str) -> int:
    return sizes.flood // (_MITMPROXY_SHARE if name == MITMPROXY else 1)


def _other_protocol(rig: Rig, figures: Figures, protocol: str, profile: dict[str, Any]) -> None:
    with rig.running(CHAOS, profile) as peer:
        paced = loads.paced(rig, peer, figures.sizes.streams, figures.sizes.seconds, protocol)
    figures.add(protocol, cpu=paced.cpu_us_an_event)


def _flood(rig: Rig, figures: Figures, name: str) -> None:
    count = _flood_size(figures.sizes, name)
    with rig.running(CHAOS) if name == BARE else rig.running(name, TWO_RULES) as peer:
        flood = loads.flood(rig, peer, count)
    figures.add(name, rate=flood.events_a_second)
    if name != DIRECT:
        figures.add(name, busy=flood.busy * 100, start=peer.start_seconds * 1000)


def _paced(rig: Rig, figures: Figures, name: str) -> None:
    with rig.running(name, TWO_RULES) as peer:
        paced = loads.paced(rig, peer, figures.sizes.streams, figures.sizes.seconds)
    latency = median(paced.latencies_ms) * 1000
    figures.add(name, latency=latency)
    if name != DIRECT:
        added = latency - figures.rounds["latency"][DIRECT][-1]
        figures.add(name, cpu=paced.cpu_us_an_event, added=added)


def _delay(rig: Rig, figures: Figures, name: str, rules: list[Any]) -> None:
    with rig.running(CHAOS, TWO_RULES | {"rules": rules}) as peer:
        paced = loads.paced(rig, peer, figures.sizes.streams, figures.sizes.seconds)
    errors = [abs(latency - DELAY_MS) for latency in paced.delayed_ms]
    figures.add(name, delay_99=_percentile(errors, 99), cpu=paced.cpu_us_an_event)


def _crowd(rig: Rig, figures: Figures, name: str) -> None:
    with rig.running(name, TWO_RULES) as peer:
        crowd = loads.crowd(rig, peer, figures.sizes.crowd, figures.sizes.crowd_events)
    figures.add(name, memory=crowd.kib_a_stream)
    if calls := crowd.control_ms:
        figures.add(name, control_99=_percentile(calls, 99))


def _percentile(values: list[float], percent: int) -> float:
    return sorted(values)[len(values) * percent // 100]


def _say(step: str) -> None:
    print(step, file=sys.stderr, flush=True)
