"""The route that judges a client's conduct, whose answer the report holds too."""

from sse_chaos.core.judges.conduct import ConductFinding
from sse_chaos.server import shapes
from sse_chaos.server.capture.conduct import conduct_of
from sse_chaos.server.control.call import Call
from sse_chaos.server.control.queries import Query

_LISTED = 20
_COPIES = 3  # of a stream's kept bytes, while they are read


async def get_conduct(call: Call[Query]) -> shapes.ConductReport:
    """How the scope's client retried, resumed and closed its streams."""
    exchanges = [*call.scope.exchanges.values()]
    call.memory.add(_COPIES * max((len(each.capture.upstream) for each in exchanges), default=0))
    findings = await conduct_of(exchanges)
    ok = not any(finding["required"] for finding in findings)
    return {"ok": ok, "findings": findings, "message": "" if ok else _text(findings)}


def _text(findings: list[ConductFinding]) -> str:
    lines = ["The client did not behave as a server may expect:"]
    for finding in findings[:_LISTED]:
        ids = ", ".join(finding["requests"][:5]) + ", ..." * bool(finding["requests"][5:])
        advice = "" if finding["required"] else ", advice"
        lines.append(f"  {finding['code']}{advice}: {finding['message']} (requests: {ids})")
    if findings[_LISTED:]:
        lines.append(f"  and {len(findings) - _LISTED:,} more")
    return "\n".join(lines)
