"""What sse-chaos is meant to reach, and whether some figures reach it."""

from statistics import median
from typing import NamedTuple

from benchmarks.speed.channels import HTTP2
from benchmarks.speed.growth import WORKS
from benchmarks.speed.loads import RATE
from benchmarks.speed.measure import ALL_DELAYED, BARE, DELAY_MS, SOME_DELAYED, Figures
from benchmarks.speed.peers import CHAOS, MITMPROXY, NGINX

_MOST_GROWTH = 12  # ten, and a fifth more for noise and for caches that no longer fit


class Target(NamedTuple):
    work: str
    value: float | None  # None if a peer that it needs was left out
    unit: str
    least: float | None = None
    most: float | None = None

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
    def rounds(measure: str, peer: str) -> list[float]:
        return figures.rounds[measure].get(peer, [])

    def against(peer: str, measure: str, ours: str = CHAOS) -> tuple[float | None, str]:
        return _ratio(rounds(measure, ours), rounds(measure, peer)), f"x {peer}"

    paced = f"{figures.sizes.streams} streams at {RATE} events/s"
    crowd = f"{figures.sizes.crowd:,} open streams"
    return [
        Target("One stream, two rules: events/s", *against(MITMPROXY, "rate"), least=20),
        Target("One stream, one `kind` rule: events/s", *against(MITMPROXY, "kind_rate"), least=5),
        Target("One stream, no rules: events/s", *against(NGINX, "rate", BARE), least=0.4),
        Target(f"{paced}: CPU an event", *against(MITMPROXY, "cpu"), most=0.55),
        Target(
            "The same, every event delayed and logged",
            _ratio(rounds("delay_cpu", ALL_DELAYED), rounds("cpu", MITMPROXY)),
            f"x {MITMPROXY}",
            most=0.8,
        ),
        Target(
            f"The same, {HTTP2} and no delay",
            _ratio(rounds(f"cpu {HTTP2}", CHAOS), rounds("cpu", CHAOS)),
            "x plain HTTP",
            most=2,
        ),
        Target(f"{paced}: added median latency", *against(NGINX, "added"), most=3),
        *(
            Target(
                f"A {DELAY_MS} ms delay on {streams}: error, 99th percentile",
                figures.of("delay_99", streams),
                " ms",
                most=10,
            )
            for streams in (SOME_DELAYED, ALL_DELAYED)
        ),
        Target(f"{crowd}: memory each", figures.of("memory"), " KiB", most=40),
        Target(f"{crowd}: control call, 99th percentile", figures.of("control_99"), " ms", most=50),
        Target("From start to ready", *against(MITMPROXY, "start"), most=0.6),
        *(
            Target(
                f"Ten times the {work.name}: CPU",
                _ratio(rounds("large_cpu", work.name), rounds("small_cpu", work.name)),
                "x",
                most=_MOST_GROWTH,
            )
            for work in WORKS
        ),
    ]
