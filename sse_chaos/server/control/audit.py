"""The audit's route, whose answer the report holds too."""

from sse_chaos.server import shapes
from sse_chaos.server.control.call import Call
from sse_chaos.server.control.queries import Query
from sse_chaos.server.pacing import paced


async def get_audit(call: Call[Query]) -> shapes.AuditReport:
    """Whether the faults of every profile that the scope has had did happen, and if not, why."""
    if (scope := call.scopes.by_id.get(call.scope_id)) is not None:
        await scope.steering.wait_for_endings()
    audit, evidence = call.scopes.audit_of(call.scope_id), call.scopes.evidence(call.scope_id)
    problems = [problem async for problem in paced(audit.problems(evidence))]
    lines = [
        "A fault that this test asked for did not happen:",
        *(f"  {problem['message']}" for problem in problems),
        "If a rule need not take effect, give it `optional: true`.",
    ]
    return {"ok": not problems, "problems": problems, "message": "\n".join(lines) * bool(problems)}
