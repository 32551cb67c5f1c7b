"""The speed benchmark runs, and notices a lost event. No test here is about time."""

import subprocess
import sys
from pathlib import Path

import pytest

if sys.platform != "linux":
    pytest.skip("the benchmark runs on Linux only", allow_module_level=True)

from benchmarks.speed import report
from benchmarks.speed.events import (
    EVENT_SIZE,
    BenchError,
    body_of,
    check_arrival,
    chunk,
    event,
    numbers_after,
    sent_ns,
)
from benchmarks.speed.measure import BARE, QUICK, Figures
from benchmarks.speed.peers import CHAOS, MITMPROXY, NGINX, NGINX_PROGRAM, rig
from benchmarks.speed.targets import targets

ROOT = Path(__file__).parents[2]


@pytest.mark.timeout(600)
def test_a_quick_run_accounts_for_every_event(tmp_path):
    without = ["--without", MITMPROXY] + ([] if NGINX_PROGRAM else ["--without", NGINX])
    flags = ["--quick", "--chart", tmp_path / "chart.png", *without]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.speed", *flags], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "Every event was accounted for" in done.stdout
    assert all(target.work in done.stdout for target in targets(Figures(QUICK)))


@pytest.mark.slow
def test_a_profile_names_where_the_time_goes():
    paced, *_, start = targets(Figures(QUICK))[:6]
    with rig() as running:
        assert "stream.advance" in dict(paced.profile(running).shares)
        assert "pydantic" in dict(start.profile(running).shares)


def test_an_event_has_its_size_and_its_time():
    assert (len(event(7, 123)), sent_ns(event(7, 123))) == (EVENT_SIZE, 123)


@pytest.mark.parametrize("arrived", [[0, 2], [0, 2, 1], [0, 1, 1, 2], [0, 1]])
def test_a_lost_moved_or_repeated_event_is_noticed(arrived):
    with pytest.raises(BenchError, match="first difference"):
        check_arrival(b"".join(map(event, arrived)), [event(0), event(1), event(2)])


def test_logged_faults_explain_a_difference():
    assert numbers_after(4, [("sse:drop", 1), ("sse:duplicate", 2)]) == [0, 2, 2, 3]


def test_a_stream_that_breaks_off_is_noticed():
    with pytest.raises(BenchError, match="broke off"):
        body_of(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk(event(0)))


def test_verdicts_go_by_the_median_of_each_rounds_ratio():
    figures = Figures(QUICK)
    figures.rounds["rate"] |= {CHAOS: [250, 220, 500], MITMPROXY: [10, 20, 20]}
    figures.rounds["rate"] |= {BARE: [49], NGINX: [100]}
    figures.add(CHAOS, memory=41)
    verdicts = [target.holds for target in targets(figures)]
    assert verdicts[:12] == [*[None] * 3, True, False, *[None] * 6, False]


def test_only_the_figures_of_the_docs_page_are_rewritten():
    page = (ROOT / "docs" / "performance.md").read_text("utf-8")
    before, _, after = report.with_figures(page, "NEW\n").partition("\nNEW\n\n")
    assert before.endswith(report.START) and page.startswith(before)
    assert after.startswith(report.END) and page.endswith(after)
