"""The proxy's findings on conduct, as a search's verdict."""

from collections.abc import Sequence

from sse_chaos.core.judges.conduct import ConductFinding
from sse_chaos.search.result import Status, Verdict


def misconduct(found: Sequence[ConductFinding], usual: Sequence[ConductFinding]) -> Verdict | None:
    """Advice fails no run, and nor does what the client does with no fault."""
    known = {finding["code"] for finding in usual}
    new = (f["code"] for f in found if f["required"] and f["code"] not in known)
    return next((Verdict(Status.FAILED, code) for code in new), None)
