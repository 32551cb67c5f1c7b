"""Turns the flaws that a scene's judges find in a server into the search's verdict."""

from sse_chaos.core.judges.server import Flaw
from sse_chaos.search.cases.scenes import CLEAN, Scene
from sse_chaos.search.observations import Relayed
from sse_chaos.search.result import Status, Verdict


def carried_wrongly(scene: Scene, seen: Relayed, clean: Relayed) -> Verdict | None:
    """Its symptom is the first flaw that is required, or else the first advice."""
    if scene is CLEAN:
        return Verdict(Status.FAILED) if seen.problem else None
    if seen.problem or not seen.crossing:  # with a symptom, the search looks whether it still works
        return Verdict(Status.NEVER_HAPPENED, "unreached", seen.problem)
    flaws = [*filter(None, (judge(seen.crossing) for judge in scene.judges))]
    flaws += (
        Flaw(f["code"], f"is a poor client: {f['message']}", f["required"]) for f in seen.conduct
    )
    flaw = min(flaws, key=lambda flaw: not flaw.required, default=None)
    return Verdict(Status.FAILED, flaw, advice=not flaw.required) if flaw else None
