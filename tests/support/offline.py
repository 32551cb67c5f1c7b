"""Runs bytes through a profile with no socket and no waiting."""

from dataclasses import dataclass, field

from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.choosing.ruleset import ActiveRule, Choice, Ruleset
from sse_chaos.core.framing import FRAMERS, MAX_RECORD
from sse_chaos.core.profile.frozen import freeze, to_yaml
from sse_chaos.core.profile.trigger import build_trigger
from sse_chaos.core.rules.draws import Draws
from sse_chaos.core.stream.actions import End, Write
from sse_chaos.core.stream.offline import play
from sse_chaos.core.stream.stream import Stream
from sse_chaos.profiles import parse_profile


def tokens(*numbers):
    return b"".join(b"event: token\ndata: %d\n\n" % number for number in numbers)


def cut(data, offsets):
    edges = [0, *sorted({offset % (len(data) + 1) for offset in offsets}), len(data)]
    return [data[a:b] for a, b in zip(edges, edges[1:]) if a < b]  # noqa: B905, RUF007


def bytewise(data):
    return cut(data, range(len(data)))


def ruleset_of(*rules, seed=1, **keys):
    profile = parse_profile({"rules": list(rules), **keys})
    return Ruleset(profile.rules, seed, profile.same_every_attempt, profile.settle_ms)


@dataclass
class Outcome:
    timed: list = field(default_factory=list)  # (seconds, action)

    def add(self, now, actions):
        self.timed += [(now, action) for action in actions]
        return self

    @property
    def chunks(self):
        return [action.data for _, action in self.timed if isinstance(action, Write)]

    @property
    def times(self):
        return [round(now * 1000) for now, action in self.timed if isinstance(action, Write)]

    @property
    def data(self):
        return b"".join(self.chunks)

    @property
    def logs(self):
        return [action for _, action in self.timed if isinstance(action, Log)]

    @property
    def log(self):
        return [(log.type, log.applied, log.rule, log.detail) for log in self.logs]

    @property
    def end(self):
        return next((action for _, action in self.timed if isinstance(action, End)), None)

    def frozen(self):
        """As YAML text, loaded again."""
        firings = [(log.rule, log.firing) for log in self.logs if log.applied]
        return parse_profile(to_yaml(freeze(firings, parse_profile({}), 0)).encode())


def run_with(ruleset, chunks, framing="sse", limit=MAX_RECORD, request=None, **limits):
    stream = Stream(FRAMERS[framing](limit), ruleset, request, 0, **limits)
    return Outcome(list(play(stream, [chunks] if isinstance(chunks, bytes) else chunks)))


def run(chunks, *rules, seed=1, **keys):
    return run_with(ruleset_of(*rules, seed=seed), chunks, **keys)


class Live:
    """A stream that a test steers, on a clock of its own. Methods return the freed bytes."""

    def __init__(self, *rules, framing="sse", limit=MAX_RECORD):
        self.stream = Stream(FRAMERS[framing](limit), ruleset_of(*rules), None, 0)
        self.all = Outcome()
        self.now = 0

    def at(self, now=0):
        self.now, actions = now, self.stream.advance(now)
        while self.stream.wake_at <= now:
            actions += self.stream.advance(now)
        self.all.add(now, actions)
        return Outcome().add(now, actions).data

    def wait(self, seconds):
        """Lets time pass, with every timer on time."""
        until, data = self.now + seconds, self.at(self.now)
        while self.now < until:
            data += self.at(min(self.stream.wake_at, until))
        return data

    def receive(self, data):
        self.stream.receive(data, self.now)
        return self.at(self.now)

    def trigger(self, rule):
        active = ActiveRule(build_trigger(rule), "t")
        self.stream.trigger(Choice(active, Draws(0, "t", 0), None), self.now)
        return self.at(self.now)

    def release(self, **keys):
        assert self.stream.release(**keys)
        return self.at(self.now)

    def switch(self, *rules):
        self.stream.switch(ruleset_of(*rules), self.now)
        return self.at(self.now)
