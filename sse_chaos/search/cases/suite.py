"""Which of a suite's tests to hunt through: for each distinct stream, the best that meets it."""

from collections.abc import Callable, Iterator

from sse_chaos.search.observations import RanTest, StreamSort, TestId

_TRIES = 3  # tests for one stream, since a test may pass only after others


class SuitePlan:
    """Gives one test after another, until each stream has been hunted or has no test left."""

    def __init__(self, tests: list[RanTest], is_wanted: Callable[[StreamSort], bool]) -> None:
        self.hunted: list[StreamSort] = []
        passed = [test for test in tests if test.passed]
        met = [*dict.fromkeys(sort for test in passed for sort in test.streams if is_wanted(sort))]
        # A test that leaves early, or cuts its own stream, sees only part of what another does.
        whole = [sort for sort in met if not any(o != sort and o.covers(sort) for o in met)]
        # A page can be judged, and a test's own faults get in the way of ours.
        best_first = sorted(passed, key=lambda t: (not t.has_page, t.has_faults, t.seconds))
        self._tests = {
            sort: [test.id for test in best_first if sort in test.streams][:_TRIES]
            for sort in sorted(whole, key=lambda sort: not sort.labels)
        }
        routes = {sort.route for sort in met}
        self._only_in_failures = [
            sort
            for test in tests
            for sort in test.streams
            if is_wanted(sort) and sort.route not in routes
        ]

    def tests(self) -> Iterator[TestId]:
        tried: set[TestId] = set()
        for sort, tests in self._tests.items():
            while tests and not self._is_hunted(sort):
                if tests[0] not in tried:
                    tried.add(tests[0])
                    yield tests[0]
                del tests[0]

    def is_for(self, test: TestId, sort: StreamSort) -> bool:
        """False if the stream has been hunted, or will be through a better test."""
        later = (s for s, tests in self._tests.items() if tests and tests[0] != test)
        return not self._is_hunted(sort) and not any(
            other.covers(sort) and not self._is_hunted(other) for other in later
        )

    @property
    def has_more(self) -> bool:
        return any(tests and not self._is_hunted(sort) for sort, tests in self._tests.items())

    @property
    def missed(self) -> list[str]:
        """The routes on which no test could be hunted."""
        routes = {sort.route for sort in self.hunted}
        every = (*self._tests, *self._only_in_failures)
        return [*dict.fromkeys(sort.route for sort in every if sort.route not in routes)]

    def _is_hunted(self, sort: StreamSort) -> bool:
        return any(other.covers(sort) for other in self.hunted)
