"""The routes that judge a scope, and the texts that a failed test shows. The report holds both."""

from sse_chaos.core.judges.audit import AuditProblem
from sse_chaos.core.judges.conduct import ConductFinding
from sse_chaos.server import shapes
from sse_chaos.server.capture.conduct import conduct_of
from sse_chaos.server.control.call import Call
from sse_chaos.server.control.queries import AuditQuery, Query
from sse_chaos.server.pacing import paced

_COPIES = 3  # of a stream's kept bytes, while they are read


async def get_audit(call: Call[AuditQuery]) -> shapes.AuditReport:
    """Whether the faults of every profile that the scope has had did happen, and if not, why."""
    problems = await problems_of(call, current=call.query.current)
    messages = [problem["message"] for problem in problems]
    if all(problem["code"] in ("disconnected", "out_of_memory") for problem in problems):
        lines = section("This test met a failure that it did not ask for", messages, 50)
    else:
        lines = section("A fault that this test asked for did not happen", messages, 50)
        lines.append("If a rule need not take effect, give it `optional: true`.")
    message = "\n".join(lines) if problems else ""
    return {"ok": not problems, "problems": problems, "message": message}


async def problems_of(call: Call[Query], *, current: bool = False) -> list[AuditProblem]:
    if (scope := call.scopes.by_id.get(call.scope_id)) is not None:
        await scope.wait_for_endings()
    audit, evidence = call.scopes.audit_of(call.scope_id), call.scopes.evidence(call.scope_id)
    return [problem async for problem in paced(audit.problems(evidence, current=current))]


async def get_conduct(call: Call[Query]) -> shapes.ConductReport:
    """How the scope's client retried, resumed and closed its streams."""
    exchanges = [*call.scope.exchanges.values()]
    call.memory.add(_COPIES * max((len(each.capture.upstream) for each in exchanges), default=0))
    findings = await conduct_of(exchanges)
    ok = not any(finding["required"] for finding in findings)
    lines = section("The client did not behave as a server may expect", [*map(_line, findings)], 20)
    return {"ok": ok, "findings": findings, "message": "" if ok else "\n".join(lines)}


def _line(finding: ConductFinding) -> str:
    ids = ", ".join(finding["requests"][:5]) + ", ..." * bool(finding["requests"][5:])
    advice = "" if finding["required"] else ", advice"
    return f"{finding['code']}{advice}: {finding['message']} (requests: {ids})"


def section(title: str, lines: list[str], most: int = 10) -> list[str]:
    more = [f"and {len(lines) - most:,} more"] if lines[most:] else []
    return [f"{title}:", *(f"  {line}" for line in lines[:most] + more)]
