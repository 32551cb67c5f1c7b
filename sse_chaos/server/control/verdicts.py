"""The audit's route, whose answer the report holds too."""

from sse_chaos.core.judges.audit import AuditProblem
from sse_chaos.server import shapes
from sse_chaos.server.control.call import Call
from sse_chaos.server.control.queries import AuditQuery, Query
from sse_chaos.server.pacing import paced

_LISTED = 50


async def get_audit(call: Call[AuditQuery]) -> shapes.AuditReport:
    """Whether the faults of every profile that the scope has had did happen, and if not, why."""
    problems = await problems_of(call, current=call.query.current)
    return {"ok": not problems, "problems": problems, "message": _text(problems)}


async def problems_of(call: Call[Query], *, current: bool = False) -> list[AuditProblem]:
    if (scope := call.scopes.by_id.get(call.scope_id)) is not None:
        await scope.wait_for_endings()
    audit, evidence = call.scopes.audit_of(call.scope_id), call.scopes.evidence(call.scope_id)
    return [problem async for problem in paced(audit.problems(evidence, current=current))]


def _text(problems: list[AuditProblem]) -> str:
    if not problems:
        return ""
    listed = "\n".join(f"  {problem['message']}" for problem in problems[:_LISTED])
    if problems[_LISTED:]:
        listed += f"\n  and {len(problems) - _LISTED:,} more"
    if all(problem["code"] in ("disconnected", "out_of_memory") for problem in problems):
        return f"This test met a failure that it did not ask for:\n{listed}"
    return (
        f"A fault that this test asked for did not happen:\n{listed}\n"
        "If a rule need not take effect, give it `optional: true`."
    )
