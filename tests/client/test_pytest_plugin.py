"""Each test runs pytest as a user would, in a project of its own."""

import contextlib
import os
import re
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import httpx
import psutil
import pytest

from sse_chaos.client import ChaosClient

EXAMPLE = Path(__file__).parents[2] / "examples" / "pytest"
PRELUDE = """
import httpx, pytest

FIXTURES = [{"events": [{"event": "progress", "data": f"\\x1b[2J{n}"} for n in range(20)]}]

def get(url):
    return httpx.get(url, trust_env=False, timeout=30)
"""


def pytest_in(folder, *args, **variables):
    # Only the plugins that are named, which keeps each run short.
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}
    command = [sys.executable, "-m", "pytest", "-p", "sse_chaos", "-p", "no:cacheprovider", *args]
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    return result.stdout + result.stderr


@pytest.fixture
def run(tmp_path):
    def run(tests, *args, ini="", **variables):
        (tmp_path / "pytest.ini").write_text(f"[pytest]\n{ini}\n")
        (tmp_path / "test_it.py").write_text(PRELUDE + textwrap.dedent(tests))
        return pytest_in(tmp_path, "--strict-markers", "-Werror", *args, **variables)

    return run


def outcome(output):
    """Such as `1 failed, 2 passed`; the whole output if the run broke down."""
    summary = re.search(r"^=+ (\d+ .*) in [\d.]+s", output, re.M)
    return summary[1] if summary else output


def test_a_suite_that_does_not_use_it_pays_nothing(run):
    output = run("""
        import sys, psutil
        def test_nothing_is_loaded():
            ours = {name for name in sys.modules if name.startswith("sse_chaos")}
            assert ours == {"sse_chaos", "sse_chaos.pytest_plugin"}
            assert psutil.Process().children() == []
    """)
    assert outcome(output) == "1 passed", output


def test_the_example_passes():
    output = pytest_in(EXAMPLE, "-p", "asyncio", NO_PROXY="127.0.0.1")
    assert outcome(output) == "7 passed", output


@pytest.mark.parametrize("where", ["flag", "ini", "variable"])
def test_it_starts_a_proxy_for_the_named_upstream(run, demo_url, where):
    output = run(
        """
        def test_it(chaos):
            assert "demo chat" in get(f"{chaos.url}/chat").text
        """,
        *([f"--chaos-upstream={demo_url}"] if where == "flag" else []),
        ini=f"chaos_upstream = {demo_url}" if where == "ini" else "",
        **({"SSE_CHAOS_UPSTREAM": demo_url} if where == "variable" else {}),
    )
    assert outcome(output) == "1 passed", output


def test_the_proxy_is_kept_until_the_upstream_changes(run, demo_url):
    output = run(f"""
        import psutil
        proxies = []

        @pytest.fixture
        def chaos_upstream(request):
            return request.param

        @pytest.mark.parametrize(
            "chaos_upstream, status", [([], 502), ([], 502), ("{demo_url}", 200)],
            indirect=["chaos_upstream"],
        )
        def test_it(chaos, status):
            assert get(chaos.url + "/chat").status_code == status
            [proxy] = psutil.Process().children()
            proxies.append(proxy.pid)

        def test_two_proxies_ran():
            assert proxies[0] == proxies[1] != proxies[2]
    """)
    assert outcome(output) == "4 passed", output


@pytest.mark.parametrize("shared", [True, False], ids=["one proxy", "a proxy a worker"])
def test_xdist_workers_never_see_each_others_faults(run, proxy_url, shared):
    output = run(
        """
        @pytest.mark.parametrize("n", range(12), ids=lambda n: f"é / {n} " + "long" * 50)
        def test_it(chaos, n):
            rules = [{"fault": "drop", "firstN": n}] if n % 2 else []
            chaos.inject({"fixtures": FIXTURES, "rules": rules})
            dropped = 20 - get(f"{chaos.url}/events").text.count("data:")
            assert dropped == len(chaos.log()) == (n if n % 2 else 0)
        """,
        *("-p", "xdist", "-n2"),
        SSE_CHAOS_URL=proxy_url if shared else "",
        SSE_CHAOS_CONTROL_PORT="1",
    )
    assert outcome(output) == "12 passed", output
    assert not [s for s in ChaosClient(proxy_url).scopes() if s["scope"].startswith("test_it")]


def test_rules_that_match_nothing_fail_the_test_with_what_was_seen(run, demo_url):
    output = run(
        """
        def test_it(chaos):
            chaos.inject({"fixtures": FIXTURES, "rules": [{"fault": "drop", "eventType": "token"}]})
            get(f"{chaos.url}/jobs/1/events")
            get(f"{chaos.proxy_url}/chat/stream?lastEventId=72")
        """,
        f"--chaos-upstream={demo_url}",
    )
    assert outcome(output) == "1 failed", output
    assert "never matched: no event is named 'token'; use one of: progress" in output
    assert "a matching request came with no tag (GET /chat/stream" in output
    assert "sse-chaos audit" not in output


def test_a_test_that_fails_by_itself_is_told_that_nothing_matched(run, proxy_url):
    output = run(
        """
        def test_it(chaos):
            chaos.inject({"fixtures": FIXTURES, "rules": [{"fault": "drop", "eventType": "token"}]})
            assert get(f"{chaos.url}/events").text.count("data:") < 20
        """,
        SSE_CHAOS_URL=proxy_url,
    )
    assert "assert 20 < 20" in output
    assert "no event is named 'token'; use one of: progress" in output


def test_what_does_not_fail_a_test(run, proxy_url):
    output = run(
        """
        NEVER = {"rules": [{"fault": "drop", "eventType": "never"}]}

        @pytest.mark.chaos(strict=False)
        def test_opted_out(chaos):
            chaos.inject(NEVER)

        def test_no_rules(chaos):
            chaos.inject({"fixtures": FIXTURES})

        def test_resets(chaos):
            chaos.reset()
            chaos.reset()

        def test_skipped(chaos):
            chaos.inject(NEVER)
            pytest.skip()
        """,
        SSE_CHAOS_URL=proxy_url,
    )
    assert outcome(output) == "3 passed, 1 skipped", output


def test_a_project_may_opt_out_and_a_test_back_in(run, proxy_url):
    output = run(
        """
        def test_out(chaos):
            chaos.inject("split-utf8")

        @pytest.mark.chaos(strict=True)
        def test_in(chaos):
            chaos.inject("split-utf8")
        """,
        ini="chaos_strict = false",
        SSE_CHAOS_URL=proxy_url,
    )
    assert outcome(output) == "1 failed, 1 passed", output
    assert "FAILED test_it.py::test_in" in output


@pytest.mark.parametrize("then", ["pass", "chaos.remove()"])
def test_a_failure_reports_the_seed_the_log_and_a_profile_that_repeats_it(
    run, proxy_url, tmp_path, then
):
    output = run(
        """
        def test_it(chaos):
            rules = [{"fault": "drop", "probability": 0.5}]
            chaos.inject({"seed": 1234, "fixtures": FIXTURES, "rules": rules})
            with open("got", "wb") as got:
                got.write(get(f"{chaos.url}/events").content)
            THEN
            assert False
        """.replace("THEN", then),
        SSE_CHAOS_URL=proxy_url,
    )
    assert "seed: 1234" in output
    assert re.search(r"sse:drop drop-1 /events #\d+ progress \\x1b\[2J", output)
    assert "\x1b[2J" not in output

    again = ChaosClient(proxy_url, scope="again")
    again.inject(re.search(r"frozen profile -+\n(.*?)\n=====", output, re.S)[1])
    repeated = httpx.get(f"{again.url}/events", trust_env=False).content
    assert repeated == (tmp_path / "got").read_bytes()


def test_a_proxy_that_dies_hides_no_failure_and_is_started_again(run):
    output = run("""
        import psutil
        def test_kills_it(chaos):
            [proxy] = psutil.Process().children()
            proxy.kill()
            proxy.wait()
            assert "mine" == "own"

        def test_next(chaos):
            assert chaos.log() == []
    """)
    assert outcome(output) == "1 failed, 1 passed", output
    assert "The report is incomplete: cannot reach" in output


def test_a_proxy_that_cannot_start_or_be_reached_is_explained(run):
    tests = "def test_it(chaos): pass"
    cannot_start = run(tests, "--chaos-upstream=nonsense")
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        unreachable = run(tests, SSE_CHAOS_URL=f"http://127.0.0.1:{not_listening.getsockname()[1]}")

    assert re.search(r"sse-chaos did not start: .*nonsense", cannot_start, re.S)
    assert "cannot reach sse-chaos" in unreachable
    assert outcome(cannot_start) == outcome(unreachable) == "1 error"
    assert "Traceback" not in cannot_start + unreachable


@pytest.mark.parametrize("ending", ["pass", "os._exit(1)"])
def test_no_proxy_outlives_the_run(run, tmp_path, ending):
    run(f"""
        import os, pathlib, psutil
        def test_it(chaos):
            pathlib.Path("pid").write_text(str(psutil.Process().children()[0].pid))
            {ending}
    """)
    pid = int((tmp_path / "pid").read_text())
    with contextlib.suppress(psutil.NoSuchProcess):
        proxy = psutil.Process(pid)
        deadline = time.monotonic() + 30
        while proxy.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline, "the proxy is still running"
            time.sleep(0.05)


NEVER_HAPPENS = """
    TEN = [{"events": [{"event": "token", "data": str(n)} for n in range(10)]}]
    DROP, TYPO = {"fault": "drop", "onNth": 1}, {"fault": "drop", "eventType": "tokn"}
    CASES = {
        "too-late": [[{"fault": "close", "onNth": 20}]],
        "one-typo": [[DROP, TYPO]],
        "second-inject": [[DROP], [TYPO]],
        "ascii": [[{"fault": "split", "at": "utf8"}]],
        "replay": [[{"fault": "replay", "eventType": "tokn"}], [DROP]],
    }

    @pytest.mark.parametrize("reset", [False, True])
    @pytest.mark.parametrize("case", CASES)
    def test_it(chaos, case, reset):
        for rules in CASES[case]:
            chaos.inject({"fixtures": TEN, "rules": rules})
            get(chaos.url), get(chaos.url)
            if reset:
                chaos.reset()

    def test_optional(chaos):
        chaos.inject({"fixtures": TEN, "rules": [DROP, TYPO | {"optional": True}]})
        get(chaos.url)
"""


def test_by_default_a_test_whose_fault_never_happened_fails(run, proxy_url):
    output = run(NEVER_HAPPENS, SSE_CHAOS_URL=proxy_url)
    assert outcome(output) == "10 failed, 1 passed", output
    assert re.search(
        r"close-1.*matched 20 events.*onNth.* 20|close-1.*10 events.*onNth.* 20", output
    )
    assert re.search(r"tokn.*token", output)


@pytest.mark.parametrize("flags", [[], ["-p", "xdist", "-n1"]])
def test_without_strict_such_tests_pass_and_are_listed(run, proxy_url, flags):
    output = run(NEVER_HAPPENS, "-q", *flags, ini="chaos_strict = false", SSE_CHAOS_URL=proxy_url)
    assert "11 passed" in output, output
    listed = output.partition("passed, but without all their faults")[2]
    assert len(re.findall(r"^test_it.py::test_it\[.*\n.*did not happen", listed, re.M)) == 10
    assert "test_optional" not in listed


def test_the_verdict_holds_across_resets(run, proxy_url):
    output = run(
        """
        from sse_chaos.client import ChaosClient

        def drop(chaos, probability):
            rules = [{"fault": "drop", "probability": probability}]
            chaos.inject({"fixtures": FIXTURES, "rules": rules})
            get(chaos.url)

        def test_green_by_a_fault_after_a_reset(chaos):
            drop(chaos, 1e-12)
            chaos.reset()
            drop(chaos, 1)

        def test_red_through_the_plain_client(chaos):
            plain = ChaosClient(scope=chaos.scope)
            plain.inject({"rules": [{"fault": "hang"}]})
            plain.reset()
            drop(plain, 1)

        def test_red_in_another_scope(chaos):
            drop(chaos.with_scope("test_other"), 1e-12)

        def test_red_if_its_accounts_are_lost(chaos):
            reset = f"{chaos.proxy_url}/__chaos/reset?dropAudit=true&scope={chaos.scope}"
            httpx.post(reset, trust_env=False)

        def test_red_by_no_fault(chaos):
            drop(chaos, 1e-12)
        """,
        *("--chaos-strict", "--chaos-upstream=http://127.0.0.1:1"),
        SSE_CHAOS_URL=proxy_url,
    )
    assert outcome(output) == "4 failed, 1 passed", output
    assert len(re.findall(r"FAILED \S*test_red", output)) == 4
    assert "test_other" not in str(ChaosClient(proxy_url).scopes())
    assert "not known whether this test's faults happened: no scope is named" in output
    assert "test_red_by_no_fault --chaos-upstream=http://127.0.0.1:1 --chaos-strict\n" in output


def test_the_setting_nearest_to_the_test_wins(run, proxy_url):
    output = run(
        """
        @pytest.fixture(autouse=True)
        def too_late(chaos):
            chaos.inject({"fixtures": FIXTURES, "rules": [{"fault": "close", "onNth": 99}]})
            get(chaos.url)

        def test_red_by_the_flag(): pass

        @pytest.mark.chaos(strict=False)
        class TestLax:
            def test_green(self): pass

            @pytest.mark.chaos(strict=True)
            def test_red_again(self): pass

        @pytest.mark.chaos(allow_unmatched=True)
        def test_wrong_marker(): pass
        """,
        "--chaos-strict",
        ini="chaos_strict = false",
        SSE_CHAOS_URL=proxy_url,
    )
    assert outcome(output) == "2 failed, 1 passed, 1 error", output
    assert "takes only strict=True or strict=False, not allow_unmatched=True" in output
    assert len(re.findall(r"FAILED \S*test_red", output)) == 2


def test_a_rerun_keeps_its_seed_and_the_report_gives_the_command(run, proxy_url, tmp_path):
    tests = """
        @pytest.mark.parametrize("name", ["a b", "c"])
        def test_it(chaos, name):
            with open(name, "a") as seeds:
                print(chaos.inject("rules: []")["seed"], file=seeds)
            assert False

        def test_its_own_seed_wins(chaos):
            assert chaos.inject("seed: 5")["seed"] == 5
    """
    output = run(tests, "-p", "rerunfailures", "--reruns=2", SSE_CHAOS_URL=proxy_url)
    first, other = ((tmp_path / name).read_text().split() for name in ("a b", "c"))
    assert (first, other) == ([first[0]] * 3, [other[0]] * 3)
    assert first != other
    assert f"repeat: SSE_CHAOS_SEED={first[0]} pytest 'test_it.py::test_it[a b]'" in output

    output = run(tests, SSE_CHAOS_URL=proxy_url, SSE_CHAOS_SEED=first[0])
    assert outcome(output) == "2 failed, 1 passed", output
    assert (tmp_path / "a b").read_text().split() == [first[0]] * 4
    assert "should be a whole number" in run(tests, SSE_CHAOS_URL=proxy_url, SSE_CHAOS_SEED="x")


def test_a_report_holds_no_secret_and_no_terminal_escape(run, proxy_url):
    output = run(
        """
        HEADERS = {"fault": "headers", "requestHeaders": {"Authorization": "Bearer " + "hunter2"}}
        QUERY = {"fault": "drop", "name": "a\\x1b[2J", "queryParams": {"api_key": "hunter" + "3"}}
        URL = "/events?api_key=hunter" + "3"

        def test_it(chaos):
            chaos.inject({"fixtures": FIXTURES, "rules": [HEADERS, QUERY]})
            get(chaos.url + URL)
            assert False

        def test_unmatched(chaos):
            chaos.inject({"rules": [QUERY]})
        """,
        SSE_CHAOS_URL=proxy_url,
    )
    assert outcome(output) == "2 failed", output
    assert "Authorization" in output
    assert "hunter" not in output
    assert "\x1b[2J" not in output


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], "3 failed, 2 xfailed, 1 error"),
        (["-p", "xdist", "-n1"], "3 failed, 2 xfailed, 1 error"),
        (["-p", "rerunfailures", "--reruns=1"], "3 failed, 2 xfailed, 1 error"),
        (["-o", "chaos_strict=false"], "1 failed, 4 xfailed, 1 xpassed"),
    ],
)
def test_strict_does_not_let_xfail_excuse_a_fault_that_never_happened(
    run, proxy_url, flags, expected
):
    tests = """
        @pytest.mark.xfail(strict=True)
        @pytest.mark.parametrize("name, holds", [("progress", 0), ("typo", 0), ("typo", 1)])
        def test_known_bug(chaos, name, holds):
            chaos.inject({"fixtures": FIXTURES, "rules": [{"fault": "drop", "eventType": name}]})
            get(chaos.url)
            assert holds

        @pytest.mark.xfail
        def test_may_pass(chaos):
            chaos.inject({"rules": [{"fault": "drop"}]})

        @pytest.fixture
        def broken(chaos):
            chaos.inject({"rules": [{"fault": "drop"}]})
            raise OSError("the app did not start")

        @pytest.mark.xfail
        def test_never_ran(broken): pass

        def test_gives_up(chaos):
            chaos.inject({"rules": [{"fault": "drop"}]})
            pytest.xfail("not on this machine")
    """
    output = run(tests, *flags, SSE_CHAOS_URL=proxy_url)
    assert outcome(output).startswith(expected), output
    assert ("the app did not start" in output) is ("error" in expected)
