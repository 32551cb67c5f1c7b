"""Whether a server carried its provider's stream faithfully. Each judge is for one code.

They go by the order of events: what a client had before the provider went on, or which side closed.
"""

import html
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf
from urllib.parse import unquote

from sse_chaos.core.judges.carried import MARK, Passage, Shape, marks_in

_NAMES_A_LIMIT = re.compile(r"\b429\b|rate.?limit|retry.?after|too many", re.IGNORECASE)
_SHOWN = 60


@dataclass(frozen=True)
class Flaw:
    code: str
    what: str = field(compare=False)  # goes on from "the server"
    required: bool = True


@dataclass(frozen=True)
class Crossing:
    """Both sides of the server in one run."""

    shape: Shape
    calls: Sequence[Passage]  # the clients', in order
    requests: Sequence[Passage]  # the server's to the provider, in order
    words: Sequence[Sequence[str]]  # of the provider's whole answer, for each client
    paused: float = inf  # when the provider paused, or the client left
    went_on: float = inf  # when the wait that began then was over
    flooded: int = 0  # bytes, if the server took all of a flood

    @property
    def call(self) -> Passage:
        return self.calls[0]

    @property
    def waited(self) -> str:
        return f"{self.went_on - self.paused:.0f} s"

    def marks(self, client: int = 0) -> list[str]:
        return marks_in(" ".join(self.words[client]))

    @property
    def is_whole(self) -> bool:
        return self.shape.marks(self.call) == self.marks()


Judge = Callable[[Crossing], Flaw | None]


def _difference(got: Sequence[str], sent: Sequence[str]) -> str | None:
    if repeated := [word for word in sent if got.count(word) > 1]:
        return f"repeats {len(repeated)} of {len(sent)} words"
    if lost := [word for word in sent if word not in got]:
        return f"loses {len(lost)} of {len(sent)} words"
    return None if [word for word in got if word in sent] == sent else "reorders the words"


def has_caught_up(shape: Shape, call: Passage, sent: Sequence[str], before: float = inf) -> bool:
    """A server that sends only whole words cannot know that the latest one is."""
    text = shape.text(call, before)
    return set(sent[:-1] if text[-1:].isspace() else sent) <= set(marks_in(text))


def buffers(seen: Crossing) -> Flaw | None:
    first = b"".join(data for at, data in seen.requests[0].pieces if at < seen.went_on)
    sent = marks_in(first.decode(errors="replace"))
    if has_caught_up(seen.shape, seen.call, sent, seen.went_on):
        return None
    return Flaw("buffers", f"holds back text for {seen.waited}, until the provider goes on")


def changes_text(seen: Crossing) -> Flaw | None:
    """For a stream that the provider sent whole."""
    text = seen.shape.text(seen.call)
    if what := _difference(marks_in(text), seen.marks()):
        return Flaw("changes_text", what)
    spellings = " ".join([text, html.unescape(text), unquote(text)]).lower()
    for word in seen.words[0]:
        if word not in spellings and json.dumps(word)[1:-1] not in spellings:
            got = text[text.lower().index(marks_in(word)[0]) :].partition(" ")[0]
            return Flaw("changes_text", f"garbles '{word}' into '{got[:_SHOWN]}'")
    return None


def repeats_text(seen: Crossing) -> Flaw | None:
    """For a stream that broke. A server may start again if it tells its client so."""
    got = seen.shape.marks(seen.call)
    if len(set(got)) == len(got) or seen.shape.says_more(seen.call):
        return None
    return Flaw("changes_text", f"asks again, and {_difference(got, seen.marks())}")


def invents_success(seen: Crossing) -> Flaw | None:
    shape, call = seen.shape, seen.call
    # A client that has had the terminal event does not wait to see how the body ends.
    ends_alike = call.ending == shape.whole.ending or shape.last_words
    if set(seen.marks()) <= set(shape.marks(call)) or not (
        ends_alike and shape.says_finished(call)
    ):
        return None
    last = MARK.sub("…", shape.last_words)
    how = f", with '{last[:_SHOWN]}{'…' * (len(last) > _SHOWN)}'" * bool(last)
    return Flaw("invents_success", f"ends as it does for a whole answer{how}")


def hides_break(seen: Crossing) -> Flaw | None:
    call = seen.call
    if seen.is_whole or not call.accepted or call.ending != "clean" or seen.shape.says_more(call):
        return None
    what = "ends its own body cleanly, with no error" + " event" * bool(seen.shape.framing)
    return Flaw("hides_break", what, required=False)


def never_ends(seen: Crossing) -> Flaw | None:
    """For a provider that has failed, or is silent for good."""
    shape, call = seen.shape, seen.call
    has_refused = call.status is not None and not call.accepted
    if call.ending != "open" or has_refused or seen.is_whole or shape.says_more(call):
        return None
    waited = call.ended - min(seen.paused, seen.requests[0].ended)
    return Flaw("no_timeout", f"is still waiting after {waited:.0f} s", required=False)


def no_heartbeat(seen: Crossing) -> Flaw | None:
    call = seen.call
    if call.ending != "open" or any(at > seen.paused for at, _ in call.pieces):
        return None
    return Flaw("no_heartbeat", f"says nothing for {seen.waited}", required=False)


def hides_status(seen: Crossing) -> Flaw | None:
    """For a 429. Once its own head has gone out, a server can only name the cause in the body."""
    call = seen.call
    if call.status is None:
        what = "closes the connection with no answer" * (call.ending == "broken")
    elif call.accepted:
        is_named = _NAMES_A_LIMIT.search(call.body.decode(errors="replace"))
        what = f"answers {call.status}, and names no rate limit" * (not is_named)
    elif call.status in (429, 503):
        what = f"answers {call.status} with no Retry-After" * ("retry-after" not in call.headers)
    else:
        what = f"answers {call.status}"
    return Flaw("hides_status", what, required=False) if what else None


def keeps_upstream(seen: Crossing) -> Flaw | None:
    """If the client came back and got the rest of that same request, it was kept on purpose."""
    if not (kept := [r for r in seen.requests if r.began < seen.went_on < r.ended]):
        return None
    what = f"still has the provider's request open after {seen.waited}"
    resumed = seen.calls[1:] and seen.shape.marks(seen.calls[1]) and seen.requests[-1] is kept[0]
    return Flaw("keeps_upstream", what + ", to resume from" * bool(resumed), required=not resumed)


def bad_resume(seen: Crossing) -> Flaw | None:
    shape, (first, second) = seen.shape, seen.calls
    if not second.accepted or second.status == 204:
        return None  # it refuses, so the client knows
    got = shape.marks(second)
    if not (shape.snapshots and got):
        got = marks_in(shape.text(first) + shape.text(second))
    what = _difference(got, seen.marks())
    return Flaw("bad_resume", what) if what and not shape.says_more(second) else None


def mixes_streams(seen: Crossing) -> Flaw | None:
    """Each client must get its own text. The second one's stream is sound, so it must be whole."""
    for client, call in enumerate(seen.calls):
        if set(marks_in(call.body.decode(errors="replace"))) & set(seen.marks(1 - client)):
            return Flaw("mixes_streams", "gives one client the other's text")
    if what := _difference(seen.shape.marks(seen.calls[1]), seen.marks(1)):
        return Flaw("mixes_streams", f"{what} of the second client's answer")
    return None


def holds_up(seen: Crossing) -> Flaw | None:
    """For a second client that is answered while the first one's stream is silent."""
    if seen.shape.marks(seen.calls[1], seen.went_on) != seen.marks(1):
        return Flaw("mixes_streams", f"holds up the second client for {seen.waited}")
    what = _difference(seen.shape.marks(seen.call), seen.marks())
    if what and not seen.shape.says_more(seen.call):  # a new message may cancel a chat's last one
        return Flaw("mixes_streams", f"{what} of the first client's answer")
    return None


def unbounded_reading(seen: Crossing) -> Flaw | None:
    what = f"takes all {seen.flooded >> 20} MiB from the provider"
    return Flaw("unbounded_reading", what, required=False) if seen.flooded else None
