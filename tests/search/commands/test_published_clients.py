"""Published clients with known bugs, their fixed versions, and two that are known to be right."""

from contextlib import ExitStack

import pytest

from compat.checked import checked
from compat.clients import CHROMIUM, CLIENTS, OLDER
from compat.install import MissingProgramError, ready
from sse_chaos.core.profile.frozen import to_yaml
from tests.search.commands.repeating import assert_fails_again, run_client
from tests.support.programs import need

pytestmark = pytest.mark.timeout(1200)  # the first to run installs the clients

# A client, the cases that show its bugs, and the version that is right in them.
KNOWN = [
    ("eventsource-parser 3.0.0", {"crlf+split-crlf+end-before-blank-line"}, "3.0.5"),
    ("@google/genai 1.8.0", {"split-utf8"}, "2.32.0"),
    ("httpx-sse 0.4.1", {"u2028"}, "0.4.2"),
    ("openai 3.76.1", {"retry-only", "bom", "early-end"}, None),
    ("@microsoft/fetch-event-source 2.0.1", {"comment"}, None),
    ("sseclient-py 2.1.2", {"end-inside-data"}, None),
]

WORDS = {"events": [{"data": "one"}, {"data": "two"}]}
CHAT = {"events": [{"data": {"choices": [{"delta": {"content": word}}]}} for word in "ab"]}
CHAT["events"].append({"data": "[DONE]"})
CUT = {"fault": "split", "gapMs": 1500}
# A client, a fixture and its rules, then the exit code and output with the rules and without.
ON_THE_WIRE = {
    "one event becomes two": (
        "eventsource-parser 3.0.0",
        {"events": [{"data": "a\nb"}]},
        [{"fault": "reframe", "newline": "crlf"}, {**CUT, "at": len("data: a\r")}],
        (0, "a|b|"),
        (0, "a\nb|"),
    ),
    "garbled text": (
        "@google/genai 1.8.0",
        {"llm": {"dialect": "gemini", "text": "café"}},
        [{**CUT, "at": "utf8"}],
        (0, "caf\ufffd\ufffd"),
        (0, "café"),
    ),
    "data cut short": (
        "httpx-sse 0.4.1",
        WORDS,
        [{"fault": "inject", "onNth": 2, "when": "instead", "send": {"data": "tw\u2028o"}}],
        (0, "one\ntw\n"),
        (0, "one\ntwo\n"),
    ),
    "a JSON error": (
        "openai 3.76.1",
        CHAT,
        [{"fault": "inject", "onNth": 1, "send": {"retry": 3000}}],
        (1, "a"),
        (0, "ab"),
    ),
    "the first token is lost": (
        "openai 3.76.1",
        CHAT,
        [{"fault": "reframe", "bom": True}],
        (0, "b"),
        (0, "ab"),
    ),
    "half an answer and no error": (
        "openai 3.76.1",
        CHAT,
        [{"fault": "close", "onNth": 1}],
        (0, "a"),
        (0, "ab"),
    ),
    "an empty message": (
        "@microsoft/fetch-event-source 2.0.1",
        WORDS,
        [{"fault": "inject", "onNth": 1, "send": {"comment": "ping"}}],
        (0, "one\n\ntwo\n"),
        (0, "one\ntwo\n"),
    ),
    "the fragment is delivered": (
        "sseclient-py 2.1.2",
        WORDS,
        [{"fault": "truncate", "onNth": 2, "keep": len("data: tw")}],
        (0, "one\ntw\n"),
        (0, "one\ntwo\n"),
    ),
}


def named(name):
    return next(client for client in CLIENTS + OLDER if client.name == name)


def fixed_version_of(name):
    version = next(fixed for known, _, fixed in KNOWN if known == name)
    return version and named(f"{named(name).package} {version}")


@pytest.fixture
def argv_of():
    with ExitStack() as stack:

        def install(client):
            try:
                return stack.enter_context(ready(client)).argv
            except MissingProgramError as error:
                need(False, f"a program: {error}")

        yield install


@pytest.mark.parametrize("bug", ON_THE_WIRE)
def test_goes_wrong_under_a_profile_and_is_right_without_it(bug, argv_of, serve, tmp_path):
    name, fixture, rules, wrong, right = ON_THE_WIRE[bug]
    path = tmp_path / "profile.yaml"
    faulty = [rule | {"urlPattern": "/faulty"} for rule in rules]
    path.write_text(to_yaml({"fixtures": [fixture], "rules": faulty}), encoding="utf-8")
    url = serve("--profile", path).url
    marks_events = ["|"] if name.startswith("eventsource-parser") else []
    argv = argv_of(named(name)) + marks_events
    assert run_client(argv, url) == right
    assert run_client(argv, f"{url}/faulty") == wrong
    if fixed := fixed_version_of(name):
        whole = (0, "one\ntw\u2028o\n") if bug == "data cut short" else right
        assert run_client(argv_of(fixed) + marks_events, f"{url}/faulty") == whole


@pytest.mark.parametrize(("name", "cases"), [known[:2] for known in KNOWN])
def test_check_finds_the_bugs_with_no_hint(name, cases, argv_of, serve, tmp_path):
    client = named(name)
    argv, dialect = argv_of(client), ["--dialect", client.dialect]
    result = checked(argv, tmp_path, *dialect)
    assert result.exit_code == 1
    assert cases <= set(result.failed)
    assert_fails_again(serve, argv, result)
    if fixed := fixed_version_of(name):
        finding = next(finding for finding in result.findings if cases & set(finding["cases"]))
        same_cause = [word for case in finding["cases"] for word in ("--only", case)]
        assert checked(argv_of(fixed), tmp_path, *dialect, *same_cause).failed == []


def test_a_whole_mcp_client_is_answered_and_its_call_is_checked(argv_of, tmp_path):
    names = [
        "no-charset",
        "crlf+split-crlf",
        "error-overloaded",
        "resume-inside-event",
        "patience-500",
    ]
    flags = ["--dialect", "mcp", *(f"--only={name}" for name in names)]
    result = checked(argv_of(named("mcp 2.4.1")), tmp_path, *flags)
    assert ([case["name"] for case in result.cases], result.failed) == (names, [])
    assert not result.never_resumed


def test_an_agent_that_runs_a_cut_tool_call_is_found(argv_of, serve, tmp_path):
    argv = argv_of(named("openai-agents 0.28.0"))
    flags = ["--dialect", "openai-chat", "--only=tools-parallel", "--only=tools-end-after-name"]
    result = checked(argv, tmp_path, *flags)
    assert result.failed == ["tools-end-after-name"]
    assert result.findings[0]["actualOutput"].startswith('rm {"path": "."}')
    assert_fails_again(serve, argv, result)


@pytest.mark.parametrize("name", [CHROMIUM.name, "eventsource-parser 4.1.3"])
def test_check_reports_nothing_for_a_correct_client(name, argv_of, tmp_path):
    result = checked(argv_of(named(name)), tmp_path)
    assert (result.exit_code, result.failed) == (0, [])
    assert len(result.cases) >= 40
