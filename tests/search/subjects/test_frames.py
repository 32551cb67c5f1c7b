"""The memory of the frames that a hunt's pages report."""

import gc
import json

import pytest

from sse_chaos.search.cases.rules import RulesCase
from sse_chaos.search.subjects.tests import HuntedTest
from sse_chaos.server import Settings
from tests.support import raw

LETTERS = 100_000
COUNTS = {"acts": 0, "presses": 0, "skipped": 0, "reconnecting": False}
LOOK = {"lines": [["a " * (LETTERS // 2), 1]], "marks": [], "busy": [], "fields": [], "typed": []}
CLEAN = RulesCase.without_faults()
BROKEN = RulesCase(name="drop", family="breaking", rules=[{"name": "drop", "fault": "drop"}])


@pytest.mark.parametrize("asks", [False, True])
@pytest.mark.parametrize(("case", "kept"), [(CLEAN, 3), (BROKEN, 0)])
async def test_frames_count_for_as_long_as_a_judge_needs_them(case, kept, asks):
    subject = HuntedTest(Settings(port=0), ["true"], CLEAN, 1, None, 1)
    [job] = subject._jobs  # noqa: SLF001
    async with job.proxy as proxy:
        budget = proxy.scopes.budget
        job.start_over(case)
        if asks:
            await raw.fetch(proxy.url, "/")
        page = job.overlay.pages.add(print, budget, proxy.scopes.redaction)
        for _ in range(3):
            job.overlay.pages.note(page, json.dumps({"look": LOOK | COUNTS}))
        trial, one_frame = job.so_far(), budget.in_use // 3
        assert one_frame > LETTERS
        del page
        subject.judges[0](case, trial, trial)
        job.start_over(CLEAN)
        gc.collect()
        assert (round(budget.in_use / one_frame), len(trial.pages)) == (kept, 1)
