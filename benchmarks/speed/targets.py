"""What sse-chaos is meant to reach, and whether some figures reach it."""

from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any, NamedTuple

from benchmarks.speed import loads, profiles
from benchmarks.speed.channels import HTTP2, PLAIN, WEBSOCKET
from benchmarks.speed.growth import WORKS
from benchmarks.speed.measure import (
    ALL_DELAYED,
    BARE,
    DELAY_MS,
    DELAY_RULE,
    SOCKET_RULES,
    SOME_DELAYED,
    Figures,
)
from benchmarks.speed.peers import CHAOS, KIND_RULE, MITMPROXY, NGINX, TWO_RULES, Rig

_MOST_GROWTH = 12  # ten, and a fifth more for noise and for caches that no longer fit

Profiler = Callable[[Rig], profiles.Profile]


class Target(NamedTuple):
    work: str
    figure: float | None  # sse-chaos's own
    value: float | None  # what the target bounds; None if a peer that it needs was left out
    unit: str
    least: float | None = None
    most: float | None = None
    profile: Profiler | None = None

    @property
    def holds(self) -> bool | None:
        if self.value is None:
            return None
        return (self.least is None or self.value >= self.least) and (
            self.most is None or self.value <= self.most
        )


def _ratio(ones: list[float], others: list[float]) -> float | None:
    """Taken round by round, since a shared machine's speed drifts. A peer's added latency can be
    lost in the noise, and then that round has no ratio."""
    ratios = [one / other for one, other in zip(ones, others, strict=False) if other > 0]
    return median(ratios) if ratios else None


def targets(figures: Figures) -> list[Target]:
    sizes = figures.sizes

    def rounds(measure: str, peer: str) -> list[float]:
        return figures.rounds[measure].get(peer, [])

    def against(
        peer: str, measure: str, ours: str = CHAOS
    ) -> tuple[float | None, float | None, str]:
        ratio = _ratio(rounds(measure, ours), rounds(measure, peer))
        return figures.of(measure, ours), ratio, f"x {PLAIN if peer == CHAOS else peer}"

    def alone(measure: str, ours: str = CHAOS) -> tuple[None, float | None, str]:
        return None, figures.of(measure, ours), ""

    def paced(rules: dict[str, Any], protocol: str, rig: Rig) -> profiles.Profile:
        size = {"count": sizes.streams, "seconds": sizes.seconds}
        events = round(sizes.streams * sizes.seconds * loads.RATE)
        load = partial(loads.paced, rig, protocol=protocol, **size)
        return profiles.of_load(rig, rules, load, events)

    def flood(rules: dict[str, Any], load: Callable[..., object], rig: Rig) -> profiles.Profile:
        events = sizes.flood // 2
        return profiles.of_load(rig, rules, partial(load, rig, count=events), events)

    growth = [_ratio(rounds("large_cpu", w.name), rounds("small_cpu", w.name)) for w in WORKS]
    crowd = f"{sizes.crowd:,} streams"
    return [
        Target(
            "Paced: CPU an event, µs",
            *against(MITMPROXY, "cpu"),
            most=0.45,
            profile=partial(paced, TWO_RULES, PLAIN),
        ),
        Target(
            "Paced, every event delayed and logged",
            *against(MITMPROXY, "cpu", ALL_DELAYED),
            most=0.8,
            profile=partial(paced, DELAY_RULE, PLAIN),
        ),
        Target(
            "One `kind` rule: events/s",
            *against(MITMPROXY, "kind_rate"),
            least=8,
            profile=partial(flood, KIND_RULE, loads.chat_flood),
        ),
        Target(
            "Two rules: events/s",
            *against(MITMPROXY, "rate"),
            least=25,
            profile=partial(flood, TWO_RULES, loads.flood),
        ),
        Target(
            "No rules: events/s",
            *against(NGINX, "rate", BARE),
            least=0.5,
            profile=partial(flood, {}, loads.flood),
        ),
        Target(
            "Start to ready, ms", *against(MITMPROXY, "start"), most=0.5, profile=profiles.of_start
        ),
        Target(
            f"Paced, {HTTP2}: CPU, µs",
            *against(CHAOS, "cpu", HTTP2),
            most=2,
            profile=partial(paced, TWO_RULES, HTTP2),
        ),
        Target(
            f"Paced, {WEBSOCKET}: CPU, µs",
            *against(CHAOS, "cpu", WEBSOCKET),
            most=1.5,
            profile=partial(paced, SOCKET_RULES, WEBSOCKET),
        ),
        Target("Paced: added latency, µs", *against(NGINX, "added"), most=3),
        *(
            Target(
                f"{DELAY_MS} ms delay on {streams}: error, ms", *alone("delay_99", streams), most=10
            )
            for streams in (SOME_DELAYED, ALL_DELAYED)
        ),
        Target(f"{crowd}: memory each, KiB", *alone("memory"), most=40),
        Target(f"{crowd}: control call, ms", *alone("control_99"), most=50),
        Target(
            "Tenfold work: CPU",
            None,
            max(filter(None, growth), default=None),
            "x",
            most=_MOST_GROWTH,
        ),
    ]
