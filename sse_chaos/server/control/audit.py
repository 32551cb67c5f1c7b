"""The audit's route, whose answer the report holds too."""

from sse_chaos.server import shapes
from sse_chaos.server.control.call import Call
from sse_chaos.server.control.queries import Query
from sse_chaos.server.pacing import paced
from sse_chaos.server.scopes.causes import Evidence


async def get_audit(call: Call[Query]) -> shapes.AuditReport:
    """Whether the faults of every profile that the scope has had did happen, and if not, why."""
    scope, scopes = call.scope, call.scopes
    evidence = Evidence([*scope.exchanges.values()], scopes.untagged(scope), scopes.redaction)
    problems = [problem async for problem in paced(scope.audit.problems(evidence))]
    return {"ok": not problems, "problems": problems}
