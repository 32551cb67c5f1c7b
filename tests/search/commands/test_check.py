"""`sse-chaos check` as a user runs it, on a client whose bugs are switched on one by one."""

import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest
import yaml

from compat.checked import checked
from sse_chaos.search.cases.base_stream import BaseStream
from tests.search.commands.repeating import assert_fails_again, run_client
from tests.support.driver import until

pytestmark = pytest.mark.timeout(600)

CHECK = [sys.executable, "-m", "sse_chaos", "check"]


def client(*bugs):
    return [sys.executable, "-S", str(Path(__file__).with_name("sample_client.py")), "{url}", *bugs]


def only(*names):
    return [word for name in names for word in ("--only", name)]


def check(*words, cwd):
    return subprocess.run([*CHECK, *words], capture_output=True, encoding="utf-8", cwd=cwd)


def groups(result):
    return [finding["cases"] for finding in result.findings]


@pytest.mark.parametrize(
    ("flags", "ways"),
    [
        ([], []),
        (only("broken", "id-only", "bom"), ["resume"]),
        (["--dialect", "openai-chat"], ["openai"]),
    ],
)
def test_a_correct_client_has_no_finding(flags, ways, tmp_path):
    result = checked(client(*ways), tmp_path / "out", *flags)
    assert (result.exit_code, result.failed) == (0, [])
    assert {case["profile"] for case in result.cases} == {None}
    assert "No findings" in result.report
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["result.json"]


def test_a_client_may_print_each_event_as_a_json_string(tmp_path):
    quoting = (
        "import json, sys, urllib.request as web\n"
        "for line in web.build_opener(web.ProxyHandler({})).open(sys.argv[1]):\n"
        "    if line.startswith(b'data: '): print(json.dumps(line[6:].decode().strip()))"
    )
    result = checked([sys.executable, "-S", "-c", quoting, "{url}"], tmp_path, *only("id-only"))
    assert (result.exit_code, len(result.cases) > 0) == (0, True)


def test_each_bug_is_one_finding_that_is_shrunk_reported_and_repeatable(tmp_path, serve):
    argv, junit = (
        client("decode-each-read", "empty-events", "flush"),
        tmp_path / "new" / "junit.xml",
    )
    flags = only("split-*", "comment", "*-only", "crlf", "abort", "end-inside-data")
    result = checked(argv, tmp_path, *flags, "--junit", junit)
    assert result.exit_code == 1
    split, comment, fragment = result.findings
    assert split["summary"].startswith("With a cut inside a UTF-8 character, the client prints")
    assert split["cases"][:2] == ["split-utf8", "split-utf8-late"]
    assert r"Gr\xc3✂\xbcße" in split["wire"]
    assert comment["cases"] == ["comment", "retry-only", "id-only", "event-only"]
    assert fragment["summary"].endswith("prints the unfinished event.")
    assert all(finding["required"] for finding in result.findings)

    saved = yaml.safe_load(Path(split["profile"]).read_text(encoding="utf-8"))
    assert [len(rule["at"]) for rule in saved["rules"]] == [1]
    assert len(saved["fixtures"][0]["events"]) == 1
    case = next(case for case in result.cases if case["name"] == "id-only")
    assert (case["family"], case["passed"], case["finding"]) == ("lossless", False, 2)
    assert case["profile"] == comment["profile"]
    assert f"sse-chaos serve --profile {shlex.quote(split['profile'])}\n" in result.report
    tests = ElementTree.parse(junit).findall("testsuite/testcase")
    assert [test.get("name") for test in tests if len(test)] == result.failed
    assert len(tests) == len(result.cases)

    assert_fails_again(serve, argv, result)
    url = serve("--profile", split["profile"]).url
    assert run_client(client(), url) == (0, split["expectedOutput"])


def test_a_mixed_case_is_cut_down_to_the_parts_that_matter(tmp_path):
    flags = [
        "--dialect",
        "openai-chat",
        *only("crlf+multiline+split-crlf", "coalesce+split-middle"),
    ]
    [needs_all] = checked(client("openai", "crlf"), tmp_path, *flags).findings
    assert needs_all["summary"] == (
        "With CRLF line endings and data on several lines and a cut between CR and LF,"
        " the client fails."
    )
    assert "JSONDecodeError" in needs_all["actual"]
    [plain] = checked(client("no-buffer"), tmp_path, *only("unknown-field+*")).findings
    assert plain["summary"].startswith("With a cut in the middle of a line, the")


@pytest.mark.parametrize("pace", ["slow-start", "slow-reads"])
def test_a_slow_client_gets_the_verdicts_of_a_quick_one(pace, tmp_path):
    flags = only("split-utf8", "split-field", "split-7", "split-1")
    result = checked(client("decode-each-read", pace), tmp_path, *flags)
    assert groups(result) == [["split-utf8", "split-7", "split-1"]]


def test_an_end_that_passes_for_success_is_found_but_not_held_against_the_standard(tmp_path, serve):
    argv = client("openai", "any-end", "swallow")
    result = checked(argv, tmp_path, "--dialect", "openai-chat", *only("broken"))
    assert [cases[0] for cases in groups(result)] == ["abort", "early-end"]
    assert not any(finding["required"] for finding in result.findings)
    assert_fails_again(serve, argv, result)


def test_a_hung_client_is_ended_and_reported(tmp_path):
    result = checked(client("hang", str(tmp_path)), tmp_path, *only("abort", "crlf"))
    assert result.failed == ["abort"]
    assert result.findings[0]["summary"].endswith("the client hangs.")
    assert not [
        p for p in psutil.process_iter(["cmdline"]) if str(tmp_path) in (p.info["cmdline"] or ())
    ]


def test_a_file_is_judged_by_its_clean_run_and_saved_inside_its_findings(tmp_path, serve):
    path = tmp_path / "saved.sse"
    path.write_bytes(BaseStream.built_in("sse").data.replace(b"\n", b"\r\n"))
    flags = ["--stream", path, *only("broken", "multiline", "long-line", "crlf+split-crlf")]
    assert checked(client(), tmp_path, *flags).failed == []
    result = checked(client("flush"), tmp_path, *flags)
    assert [cases[0] for cases in groups(result)] == ["end-inside-data"]
    path.unlink()
    assert_fails_again(serve, client("flush"), result)


def test_an_unknown_dialect_names_the_cases_left_out_and_terminal_lets_them_run(tmp_path):
    path = tmp_path / "saved.sse"
    path.write_text("data: one\n\ndata: two\n\ndata: three\n\ndata: [DONE]\n\n")
    flags = ["--stream", path, *only("abort", "early-end", "error-overloaded")]
    result = checked(client(), tmp_path, *flags)
    assert [case["name"] for case in result.cases] == ["abort"]
    assert "(name it with --terminal): early-end, error-overloaded\n" in result.report
    left_out = json.loads((tmp_path / "result.json").read_text())["leftOut"]
    assert [case["name"] for case in left_out] == ["early-end", "error-overloaded"]

    flags += ["--terminal", "[DONE]"]
    result = checked(client(), tmp_path, *flags)
    assert (result.failed, "Left out" in result.report) == (
        ["early-end", "error-overloaded"],
        False,
    )
    assert checked(client("needs-done"), tmp_path, *flags).failed == []


@pytest.mark.parametrize("ways", [[], ["resume"]])
def test_resume_says_so_if_the_client_never_reconnects(ways, tmp_path):
    result = checked(client(*ways), tmp_path, *only("resume-second-break", "resume-inside-event"))
    assert (len(result.cases), result.failed) == (2, [])
    assert ("never reconnected" in result.report) is result.never_resumed is (not ways)


def test_a_family_runs_only_when_it_is_asked_for(tmp_path):
    def families(*flags):
        listed = check("--list", "--dialect", "openai-chat", *flags, cwd=tmp_path)
        return {line.split()[1] for line in listed.stdout.splitlines()}, listed.stderr

    assert families("--only", "*abort*") == ({"broken"}, "")
    assert families("--only", "patience-5*") == ({"patience"}, "")
    listed, note = families("--with", "tools", "--with", "resume", "--skip", "lossless")
    assert listed == {"broken", "conduct", "tools"}
    assert note.startswith("Left out, as they need four events or more, each with its own id: res")


def test_a_failure_that_does_not_repeat_is_named_and_is_no_finding(tmp_path):
    second_run_fails = 'echo >> "$0"; [ $(wc -l < "$0") -ne 2 ] && exec "$@"'
    argv = ["sh", "-c", second_run_fails, str(tmp_path / "runs"), *client()]
    result = checked(argv, tmp_path, *only("crlf"))
    assert result.exit_code == 0
    assert "Not repeatable" in result.report and "crlf: it failed, then in 0 of 2" in result.report


def test_the_url_is_also_a_variable(tmp_path):
    command = shlex.join(client("flush")).replace("'{url}'", '"$SSE_CHAOS_STREAM_URL"')
    done = check(*only("end-inside-data"), "--", "sh", "-c", command, cwd=tmp_path)
    assert done.returncode == 1
    assert "SSE_CHAOS_STREAM_URL=http://127.0.0.1:8080 sh -c" in done.stdout
    assert (tmp_path / "sse-chaos-findings" / "end-inside-data.yaml").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name the client's command"),
        (["--", "no-such-client", "{url}"], "cannot run 'no-such-client'"),
        (["--", "true"], "never asked for the stream"),
        (["--timeout", "0.1", "--", "sleep", "600"], "never asked for the stream"),
        (["--dialect", "gemini", "--", *client()], "clean stream, the client prints the wrong"),
        (["--", *client("openai")], "KeyError: 'choices'"),
        (["--skip", "split-utf", "--", "true"], "'split-utf8'"),
        (["--only", "early-end", "--", *client()], "none of the chosen cases applies"),
        (["--stream", "none.sse", "--", "true"], "cannot read none.sse"),
        (["--stream", "text", "--", "true"], "holds no complete event"),
        (["--stream", "text", "--dialect", "sse", "--", "true"], "not both"),
        (["--terminal", "end", "--", "true"], "give that with --stream"),
        (["--json", "text/result.json", "--", "true"], "text is not a folder"),
    ],
)
def test_what_stops_a_check_is_named_with_exit_2(words, message, tmp_path):
    (tmp_path / "text").write_text("hello")
    done = check(*words, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(("sse-chaos: ", "sse-chaos check\n"))
    assert message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["text"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_an_interrupted_check_leaves_no_client(number, tmp_path):
    path = tmp_path / "pid"
    command = [*CHECK, "--", "sh", "-c", 'echo $$ > "$0"; exec sleep 600', path]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        child = psutil.Process(int(await until(lambda: path.exists() and path.read_text())))
        process.send_signal(number)
        assert b"Traceback" not in process.communicate()[1]
    assert (process.returncode, child.is_running()) == (130, False)


async def test_an_interrupted_check_reports_what_it_has_found(tmp_path, serve):
    # The clean run and two that fail `comment` come first. The client of `abort` then never ends.
    runs, argv = tmp_path / "runs", client("empty-events", "hang")
    counted = ["sh", "-c", '"$@"; code=$?; echo >> "$0"; exit $code', runs, *argv]
    flags = [*only("comment", "abort"), "--timeout", "300", "--json", "r.json", "--junit", "r.xml"]
    command = [*CHECK, *flags, "--", *counted]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        # A fourth run is a step of shrinking, so the failure has been counted.
        await until(lambda: runs.exists() and len(runs.read_text()) >= 4)
        process.send_signal(signal.SIGINT)
        report = process.communicate()[0]
    assert process.returncode == 130
    assert "#1 With a comment and a blank line" in report
    assert "Untried, since the search was interrupted: 1 case: abort." in report
    result = json.loads((tmp_path / "r.json").read_text())
    assert (result["interrupted"], result["untried"]) == (True, ["abort"])
    tests = ElementTree.parse(tmp_path / "r.xml").findall("testsuite/testcase")
    assert [(t.get("name"), t[0].tag) for t in tests] == [
        ("comment", "failure"),
        ("abort", "error"),
    ]
    [finding] = result["findings"]
    url = serve("--profile", tmp_path / finding["profile"]).url
    assert run_client(argv, url) == (0, finding["actualOutput"])


def test_lists_the_cases_less_the_skipped(tmp_path):
    listed = check("--list", "--skip", "lossless", "--skip", "*e*", cwd=tmp_path).stdout
    assert [line.split()[:2] for line in listed.splitlines()] == [
        ["abort", "broken"],
        ["abort-at-start", "broken"],
    ]


def test_skipping_a_case_skips_its_mixes(tmp_path):
    listed = check("--list", "--only", "*colon", "--skip", "no-space", cwd=tmp_path).stdout
    assert [line.split()[0] for line in listed.splitlines()] == [
        "split-colon",
        "field-with-no-colon",
    ]


def test_the_command_in_the_docs_is_an_adapter_that_runs():
    root = Path(__file__).parents[3]
    adapter = (root / "compat" / "python" / "read_sseclient.py").read_text()
    assert f"```python\n{adapter}```" in (root / "docs" / "check.md").read_text(encoding="utf-8")
