"""Turns the flaws that a scene's judges find in a server into the search's verdicts."""

from sse_chaos.core.judges.server import Flaw
from sse_chaos.search.cases.scenes import CLEAN, Scene
from sse_chaos.search.observations import Relayed
from sse_chaos.search.result import Status, Verdict


def flaw_of(scene: Scene, seen: Relayed) -> Flaw | None:
    """The first that is required, or else the first advice."""
    if seen.crossing is None or scene is CLEAN:
        return None
    flaws = [*filter(None, (judge(seen.crossing) for judge in scene.judges))]
    for lapse in seen.conduct:
        flaws.append(
            Flaw(lapse["code"], f"is a poor client: {lapse['message']}", lapse["required"])
        )
    return min(flaws, key=lambda flaw: not flaw.required, default=None)


def carried_wrongly(scene: Scene, seen: Relayed, clean: Relayed) -> Verdict | None:
    if seen.problem and scene is CLEAN:
        return Verdict(Status.FAILED)
    if seen.problem:  # with a symptom, the search looks whether the server still works at all
        return Verdict(Status.NEVER_HAPPENED, "unreached", seen.problem)
    if flaw := flaw_of(scene, seen):
        return Verdict(Status.FAILED, (flaw.code, flaw.required), advice=not flaw.required)
    return None
