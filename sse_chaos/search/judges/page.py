"""The page of one hunted test: learnt from its clean runs, and watched during each of the rest."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sse_chaos.core.judges.page.normal import Normal
from sse_chaos.core.judges.page.seen import TICK, CleanRun
from sse_chaos.core.judges.page.symptoms import STILL, TO_TRY_AGAIN, Judgement, Symptom, judge_page
from sse_chaos.search.cases.rules import RulesCase
from sse_chaos.search.judges.wire import clean_run, wire_of
from sse_chaos.search.observations import Trial
from sse_chaos.server.scopes.pages import Pages

_CLEAN_RUNS = 3
_OPEN_STILL = 1.0  # seconds that a page with no fault is kept, if one of its streams is still open
_LEARNING_STILL = 1.6  # in the first two, so that what comes late is not taken for a notice


@dataclass(frozen=True)
class PageSymptom:
    """A verdict's symptom. Two are equal if their names are."""

    name: Symptom
    judgement: Judgement = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.name


def _up_to_its_rest(trial: Trial) -> CleanRun:
    """What a faster clock brought is kept apart. If it led to a request, it may have timed out a
    sound connection, and what the page said of that would be news after a fault."""
    run, moment = clean_run(trial), trial.meddled_at
    if moment is None:
        return run
    early = ((page, [f for f in page.frames if f.at < moment]) for page in run.pages)
    pages = [replace(page, frames=frames) for page, frames in early if frames]
    idle = [frame for page in run.pages for frame in page.frames if frame.at >= moment]
    has_called = any(request.exchange.started > moment for request in trial.requests)
    return CleanRun(pages, run.sent, () if has_called else idle)


class PageJudge:
    def __init__(self) -> None:
        self._runs: list[CleanRun] = []
        self._clean: Trial | None = None
        self._normal: Normal | None = None

    def learn(self, trial: Trial) -> None:
        """A test with faults of its own has no page that shows what is normal."""
        is_new = trial is not self._clean and len(self._runs) < _CLEAN_RUNS
        if is_new and trial.pages and trial.streams and not trial.own_rules_fired:
            self._clean = trial
            self._runs.append(_up_to_its_rest(trial))
            self._normal = Normal([*self._runs])

    def judge(self, case: RulesCase, trial: Trial) -> Judgement | None:
        """None if the test has no page, or no fault has struck."""
        if self._normal and self._clean and (wire := wire_of(case, trial, self._clean)):
            return judge_page(self._normal, trial.pages, wire)
        return None

    async def watch(
        self,
        case: RulesCase,
        pages: Pages,
        so_far: Callable[[], Trial],
        awaits_test: Callable[[Judgement, Trial], bool],
    ) -> None:
        """Returns once the verdict is in, unless `awaits_test` says that the test has a say."""
        while True:
            await asyncio.sleep(TICK / 2)
            if not pages.any_open:
                continue
            trial = so_far()
            open_pages = [page for page in trial.pages if page.closed_at is None]
            still = max((page.still_for() for page in open_pages), default=0)
            if still < STILL / 2:
                continue
            found = self.judge(case, trial)
            if found is None:
                is_open = any(request.exchange.ended_by is None for request in trial.streams)
                least = _OPEN_STILL if is_open else STILL
                if not trial.meddled_at and still < (least if self._runs[1:] else _LEARNING_STILL):
                    continue
                # A test's first run goes on for as long as a page gets to try again after a fault.
                is_first = case.test and not (case.rules or self._runs) and pages.all_held
                if is_first and any(p.frames[-1].skipped < TO_TRY_AGAIN for p in open_pages):
                    pages.speed_up(TO_TRY_AGAIN)
                else:
                    pages.let_go()
            elif found.needs == "clock" and found.frame:
                pages.speed_up(max(TO_TRY_AGAIN, 8 * found.frame.skipped), found.sound_for)
            elif found.needs == "time":
                continue
            elif awaits_test(found, trial):
                pages.let_go()
            elif found.retry and found.frame:
                pages.press(found.retry, found.frame.presses)
            elif found.may_come_back:
                pages.speed_up(TO_TRY_AGAIN)
            elif pages.any_held:
                pages.let_go()
            else:
                return
