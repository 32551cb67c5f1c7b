import asyncio
import inspect
import os
import re
import socket
import subprocess
import sys
import uuid

import httpx
import pytest

from sse_chaos.client import AuditError, ChaosClient, ChaosError, ConductError
from sse_chaos.server.control.queries import LogQuery
from sse_chaos.server.control.shortfall import describe_shortfall

FIXTURES = [{"events": [{"event": "token", "data": str(number)} for number in range(1, 6)]}]
DROP_SECOND = {"seed": 7, "fixtures": FIXTURES, "rules": [{"fault": "drop", "onNth": 2}]}
STALL_SECOND = {"fixtures": FIXTURES, "rules": [{"fault": "stall", "onNth": 2}]}


@pytest.fixture
def client(proxy_url):
    return ChaosClient(proxy_url, scope=uuid.uuid4().hex)


@pytest.fixture
def http():
    with httpx.Client(trust_env=False, timeout=30) as http:
        yield http


def data_of(lines):
    return (line.removeprefix("data: ") for line in lines if line.startswith("data: "))


def test_a_fault_shows_in_the_stream_the_log_and_the_counts(client, http):
    assert client.inject(DROP_SECOND)["seed"] == 7
    body = http.get(f"{client.url}/events").text

    assert list(data_of(body.splitlines())) == ["1", "3", "4", "5"]
    assert [(entry["type"], entry["detail"]["data"]) for entry in client.log()] == [
        ("sse:drop", "2")
    ]
    assert [(rule["matched"], rule["fired"]) for rule in client.profile()["rules"]] == [(5, 1)]


def test_each_tag_names_the_scope(client, http):
    client.inject(DROP_SECOND)
    http.get(f"{client.url}/prefix")
    http.get(f"{client.proxy_url}/header", headers=client.headers)
    http.get(f"{client.proxy_url}/agent", headers={"User-Agent": f"Mine/1 {client.user_agent}"})
    assert [request["url"] for request in client.requests()] == ["/prefix", "/header", "/agent"]


def test_a_profile_may_be_text_a_file_or_a_ready_name(client, tmp_path):
    text = "rules: [{fault: split, at: utf8}]"
    file = tmp_path / "my profile.yaml"
    file.write_text(text, encoding="utf-16")
    for profile in (text, text.encode(), file, str(file), "split-utf8"):
        client.inject({})
        assert [rule["fault"] for rule in client.inject(profile)["rules"]] == ["split"]


def test_polling_the_log_gives_no_entry_twice(client, http):
    client.inject(DROP_SECOND)
    http.get(f"{client.url}/first")
    first = client.log()
    assert client.log(after=first.next) == []
    http.get(f"{client.url}/second")

    assert [entry["detail"]["url"] for entry in client.log(after=first.next)] == ["/second"]
    assert (len(client.log("sse:drop", rule="drop-1")), first.lost) == (2, 0)
    assert client.log("sse:delay") == client.log(rule="other") == client.log(applied=False) == []


def test_wait_for_says_how_the_rules_fared(client):
    client.inject(DROP_SECOND)
    with pytest.raises(ChaosError, match=r"(?s)sse:drop.* got 0.*drop-1 matched 0, fired 0"):
        client.wait_for("sse:drop", timeout=0.01)


def test_wait_for_counts_only_applied_entries_unless_asked(client, http):
    client.inject({"fixtures": FIXTURES, "rules": [{"fault": "drop"}, {"fault": "duplicate"}]})
    http.get(f"{client.url}/events")
    unapplied = client.wait_for("sse:duplicate", applied=False, count=5)
    assert client.wait_for("sse:duplicate", applied=None, count=5) == unapplied

    with pytest.raises(ChaosError, match=r"(?s)got 0.*`applied` to false") as error:
        client.wait_for("sse:duplicate", timeout=0)
    reason = unapplied[0]["detail"]["reason"]
    assert f"5 of sse:duplicate from duplicate-1 ({reason})" in str(error.value)


def test_wait_for_fails_though_the_proxy_does_not_say_why(client, monkeypatch):
    empty = b'{"entries": [], "next": 0, "lost": 0}'
    monkeypatch.setattr("sse_chaos.client.connection.Connection.call", lambda *_, **__: empty)
    with pytest.raises(ChaosError, match="did not come"):
        client.wait_for("sse:drop")


def test_a_shortfall_lists_the_commonest_entries_first_with_only_what_they_have():
    rare = [{"type": "sse:drop", "rule": f"r{n}", "detail": {"reason": "no"}} for n in range(20)]
    own = [{"type": "proxy:memory", "rule": None, "detail": {}}] * 2
    lines = describe_shortfall(LogQuery(), 0, rare + own, []).splitlines()
    assert lines[2:4] == ["  2 of proxy:memory", "  1 of sse:drop from r0 (no)"]


def test_remove_keeps_the_seed_and_the_frozen_profile(client, http):
    client.inject(DROP_SECOND)
    http.get(f"{client.url}/events")
    frozen = client.frozen()
    for _ in range(2):
        client.remove()
        assert (client.profile()["seed"], client.profile()["rules"]) == (7, [])
        assert (client.frozen(), len(client.log())) == (frozen, 1)
    assert http.get(f"{client.url}/events").status_code == 502

    client.inject({})
    assert "fault: drop" in frozen
    with pytest.raises(ChaosError, match="began under an earlier profile"):
        client.frozen()


def test_remove_works_when_the_profile_cannot_be_frozen(start, http):
    client = ChaosClient(start("sse_chaos", "serve", "--max-log=1").split()[0])
    client.inject({"fixtures": FIXTURES, "rules": [{"fault": "drop"}]})
    http.get(f"{client.url}/events")
    client.remove()
    assert client.profile()["rules"] == []
    with pytest.raises(ChaosError, match="--max-log"):
        client.frozen()


def test_trigger_and_release_can_name_one_request(client, http):
    client.inject(STALL_SECOND)
    with (
        http.stream("GET", f"{client.url}/first") as first,
        http.stream("GET", f"{client.url}/second") as second,
    ):
        client.wait_for("sse:stall", count=2)
        one, other = (request["id"] for request in client.requests())
        assert client.release(request=one, events=1) == 1
        assert client.trigger({"fault": "close"}, request=other) == 1
        assert list(data_of(second.iter_lines())) == ["1"]
        assert client.release(request=one) == 1
        assert list(data_of(first.iter_lines())) == ["1", "2", "3", "4", "5"]


def test_the_report_is_a_page_with_the_scopes_requests(client, http):
    client.inject(DROP_SECOND)
    http.get(f"{client.url}/in-the-report")
    assert re.match(r"<!doctype html>.*in-the-report", client.report(), re.S | re.I)


def test_a_request_can_be_filtered_and_read_back(client, http):
    client.inject(DROP_SECOND)
    http.get(f"{client.url}/other")
    body = http.post(f"{client.url}/ask?q=a&b", content="the prompt").content

    [request] = client.requests("?q=a&b", method="POST")
    assert "the prompt" in str(client.request(request["id"]))
    assert client.delivered(request["id"]) == body
    assert client.upstream(request["id"]).count(b"data:") == 5


def test_release_steps_through_a_stream_and_trigger_ends_it(client, http):
    client.inject(STALL_SECOND)
    with http.stream("GET", f"{client.url}/events") as response:
        data = data_of(response.iter_lines())
        assert next(data) == "1"
        assert client.release(rule="stall-1", events=2) == 1
        assert [next(data), next(data)] == ["2", "3"]
        assert (len(client.requests(open=True)), len(client.requests(open=False))) == (1, 0)
        assert client.trigger({"fault": "close"}) == 1
        assert list(data) == []


def test_step_returns_once_its_events_are_written(client, http):
    slow = [FIXTURES[0] | {"intervalMs": 30}]
    client.inject(STALL_SECOND | {"fixtures": slow})
    with http.stream("GET", f"{client.url}/events") as response:
        assert client.step(2, timeout=30) == client.step(timeout=30) == 1
        client.trigger({"fault": "close"})
        assert list(data_of(response.iter_lines())) == ["1", "2", "3", "4"]
    with pytest.raises(ChaosError) as error:
        client.step(timeout=0)
    assert error.value.status == 409


def test_the_audit_covers_every_profile_and_can_be_asserted(client, http):
    client.inject(DROP_SECOND)
    http.get(f"{client.url}/events")
    client.assert_applied()
    assert client.audit() == {"ok": True, "problems": [], "message": ""}

    client.inject({"fixtures": FIXTURES, "rules": [{"fault": "close", "onNth": 20}]})
    http.get(f"{client.url}/events")
    client.remove()
    with pytest.raises(AuditError, match=r"close-1.*5 events") as error:
        client.assert_applied()
    assert isinstance(error.value, AssertionError)
    assert [problem["rule"] for problem in error.value.details] == ["close-1"]


def test_conduct_can_be_asserted(client, http):
    client.inject({"rules": [{"fault": "respond", "status": 429, "forMs": 60_000}]})
    http.get(f"{client.url}/events")
    client.assert_conduct()
    http.get(f"{client.url}/events", headers={"X-Stainless-Retry-Count": "1"})
    with pytest.raises(ConductError, match="early_retry: GET /events came back") as error:
        client.assert_conduct()
    assert isinstance(error.value, AssertionError)
    assert [finding["code"] for finding in error.value.details] == ["early_retry"]
    assert not client.conduct()["ok"]


def test_an_origin_belongs_to_its_scope_and_goes_with_it(client, http):
    client.inject(DROP_SECOND)
    origin = client.origin()
    assert list(data_of(http.get(f"{origin}/a").text.splitlines())) == ["1", "3", "4", "5"]
    client.reset()
    with pytest.raises(httpx.TransportError):
        http.get(f"{origin}/a")


def test_one_request_can_be_frozen(client, http):
    client.inject({"fixtures": FIXTURES, "rules": [{"fault": "drop", "attempt": 2, "onNth": 1}]})
    _, second = (http.get(f"{client.url}/events").content for _ in range(2))
    client.inject(client.frozen(request="2"))
    assert http.get(f"{client.url}/events").content == second
    assert second.count(b"data:") == 4


def test_env_says_that_the_proxy_must_intercept(client):
    with pytest.raises(ChaosError, match="--intercept"):
        client.env  # noqa: B018


def test_trigger_and_release_fail_when_no_stream_comes(client):
    client.inject(STALL_SECOND)
    with pytest.raises(ChaosError) as trigger:
        client.trigger({"fault": "close"}, timeout=0.01)
    with pytest.raises(ChaosError) as release:
        client.release(timeout=0)
    assert trigger.value.status == release.value.status == 409


def test_the_frozen_profile_repeats_the_run(client, http):
    client.inject({"fixtures": FIXTURES, "seed": 1, "rules": [{"fault": "drop", "everyNth": 2}]})
    body = http.get(f"{client.url}/events").content
    again = client.with_scope(f"{client.scope}-again")
    again.inject(client.frozen())
    assert http.get(f"{again.url}/events").content == body


def test_reset_forgets_the_scope(client):
    client.inject({})
    assert client.scope in [scope["scope"] for scope in client.scopes()]
    client.reset()
    with pytest.raises(ChaosError, match=client.scope) as error:
        client.log()
    assert error.value.status == 404


def test_what_the_proxy_says_of_itself(client):
    assert client.health()
    assert "split-utf8" in [profile["name"] for profile in client.ready_profiles()]
    assert any(path.endswith("/trigger") for path in client.openapi()["paths"])


async def test_an_async_wait_lets_the_loop_run(client):
    await client.aio.inject(DROP_SECOND)
    waiting = asyncio.create_task(client.aio.wait_for("sse:drop", timeout=30))
    async with httpx.AsyncClient(trust_env=False) as http:
        await http.get(f"{client.url}/events")
    assert len(await waiting) == 1


def test_every_call_has_an_async_twin(client):
    calls = {
        name for name, _ in inspect.getmembers(ChaosClient, inspect.isfunction) if name[0] != "_"
    }
    assert calls - {"with_scope"} == set(vars(client.aio))


def test_a_bad_profile_names_the_key_and_changes_nothing(client):
    client.inject(DROP_SECOND)
    with pytest.raises(ChaosError, match=r"probabilty.*probability") as error:
        client.inject("rules:\n  - fault: drop\n    probabilty: 1\n")
    assert (error.value.status, error.value.details[0]["line"]) == (400, 3)
    assert client.profile()["seed"] == 7


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ("missing.yaml", "cannot read the profile missing.yaml"),
        ("split-utf9", "split-utf8"),
        ({"rules": {1, 2}}, "only JSON values"),
        ({"seed": float("nan")}, "only JSON values"),
    ],
)
def test_what_is_no_profile_is_explained(client, profile, message):
    with pytest.raises(ChaosError, match=message):
        client.inject(profile)


@pytest.mark.parametrize("url", ["localhost:8080", "ftp://a", "http://", "http://a:b", "http://["])
def test_a_bad_url_is_refused_at_once(url):
    with pytest.raises(ChaosError, match="should look like http"):
        ChaosClient(url)


def test_a_bad_scope_token_or_timeout_is_refused_at_once(client):
    with pytest.raises(ChaosError, match="a scope is"):
        client.with_scope("a/b")
    with pytest.raises(ChaosError, match="one line"):
        ChaosClient(client.proxy_url, token="a\nb")
    with pytest.raises(ChaosError, match="timeout"):
        client.log(timeout=-1)


def test_an_unreachable_proxy_says_what_to_do():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        with pytest.raises(ChaosError, match=f"cannot reach sse-chaos at {url}.*sse-chaos serve"):
            ChaosClient(url).health()


def test_another_server_is_not_taken_for_the_proxy(demo_url):
    with pytest.raises(ChaosError, match="not as sse-chaos's control API"):
        ChaosClient(demo_url).health()


def test_variables_name_the_proxy_and_http_proxy_is_ignored(proxy_url, demo_url, monkeypatch):
    monkeypatch.setenv("SSE_CHAOS_URL", f"{proxy_url}/")
    monkeypatch.setenv("http_proxy", demo_url)
    monkeypatch.setenv("no_proxy", "")
    assert ChaosClient().profile()["scope"] == "default"


def test_a_token_and_a_control_port(start, monkeypatch, http):
    line = start("sse_chaos", "serve", "--control-port=0", "--token=s3cret")
    url, control_url = re.findall(r"http://127\.0\.0\.1:\d+", line)[:2]
    with pytest.raises(ChaosError, match="SSE_CHAOS_CONTROL_URL"):
        ChaosClient(url, token="s3cret").profile()
    with pytest.raises(ChaosError, match="SSE_CHAOS_TOKEN"):
        ChaosClient(url, control_url=control_url).profile()

    monkeypatch.setenv("SSE_CHAOS_URL", url)
    monkeypatch.setenv("SSE_CHAOS_CONTROL_URL", control_url)
    monkeypatch.setenv("SSE_CHAOS_TOKEN", "s3cret")
    client = ChaosClient(scope="mine")
    client.inject(DROP_SECOND)
    http.get(f"{client.url}/events")
    assert len(client.log()) == 1


def test_it_needs_the_standard_library_alone():
    code = "import sys; sys.path.insert(0, sys.argv[1]); import sse_chaos.client"
    root = inspect.getfile(ChaosClient).rpartition("sse_chaos")[0]
    assert subprocess.run([sys.executable, "-S", "-c", code, root]).returncode == 0


@pytest.mark.parametrize(
    "program",
    [
        "import httpx; print(httpx.get(URL).text)",
        "import requests; print(requests.get(URL).text)",
        "import urllib.request as r; print(r.urlopen(URL).read().decode())",
        "import subprocess; subprocess.run(['curl', '-sS', URL])",
    ],
)
def test_env_sends_an_unchanged_program_through_the_scope(forwarding_url, program):
    client = ChaosClient(forwarding_url, scope=uuid.uuid4().hex, token="s3:cr@t")
    client.inject(DROP_SECOND)
    env = os.environ | {"NO_PROXY": "*", "no_proxy": "*"} | client.env
    command = [sys.executable, "-c", f"URL = 'https://localhost:1/events'; {program}"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert list(data_of(done.stdout.splitlines())) == ["1", "3", "4", "5"], done.stderr
