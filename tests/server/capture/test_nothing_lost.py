"""Recordings and the log file: what exists is not replaced, and what has finished is on disk."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sse_chaos.profiles import ProfileError, parse_profile
from sse_chaos.server import Proxy, Settings
from sse_chaos.server.capture.recording import har as har_recorder
from sse_chaos.server.settings import SetupError
from tests.support.driver import until
from tests.support.offline import tokens
from tests.support.upstream import chunk, head, whole

RELEASE = Path(__file__).parent / "saved/release"
DONE = b"data: [DONE]\n\n"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and rlimits")


@pytest.fixture
def har(tmp_path):
    return tmp_path / "out" / "chat.har"


def played(path):
    """The body and the ending of each answer, as a replay reads them."""
    [(_, file)] = parse_profile({"fixtures": [{"har": path.name}]}, path.parent).fixtures
    entries = file.har.document()["log"]["entries"]
    return [(e["response"]["content"]["text"].encode(), e["_sseChaos"]["end"]) for e in entries]


@pytest.mark.parametrize("flag", ["record_har", "log_file"])
@pytest.mark.parametrize("name", ["chat.har", "0001-chat.yaml"])
async def test_a_file_that_exists_stops_the_start_and_stays(start_proxy, tmp_path, flag, name):
    (path := tmp_path / name).write_bytes(before := (RELEASE / name).read_bytes())
    with pytest.raises(SetupError, match="it exists"):
        await start_proxy(**{flag: path})
    assert path.read_bytes() == before


async def test_a_second_proxy_leaves_the_first_ones_har_alone(start_proxy, upstream, har):
    upstream.reply = whole(b"first")
    first = await start_proxy(upstream.url, record_har=har)
    with pytest.raises(SetupError, match="it exists"):
        await start_proxy(upstream.url, record_har=har)
    await first.fetch()
    assert played(har) == [(b"first", "clean")]


async def test_two_proxies_share_a_folder(start_proxy, upstream, tmp_path):
    proxies = [await start_proxy(upstream.url, record=tmp_path) for _ in range(2)]
    for proxy, content_type in zip(
        proxies, ["text/event-stream", "application/x-ndjson"], strict=True
    ):
        upstream.streams(b"\n", content_type=content_type)
        await proxy.fetch("/a")
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["0001-a.sse", "0001-a.yaml", "0002-a.ndjson", "0002-a.yaml"]


async def test_a_file_that_takes_the_hars_place_stays(start_proxy, upstream, har, caplog):
    upstream.reply = whole()
    proxy = await start_proxy(upstream.url, record_har=har)
    har.write_text("mine")
    await proxy.fetch()
    assert (har.read_text(), "moved or changed" in caplog.text) == ("mine", True)


async def test_the_first_releases_log_is_added_to(start_proxy, upstream, tmp_path):
    (path := tmp_path / "log.json").write_bytes(before := (RELEASE / "log.jsonl").read_bytes())
    upstream.streams(tokens(1))
    proxy = await start_proxy(upstream.url, profile={"rules": [{"fault": "drop"}]}, log_file=path)
    await proxy.fetch()
    old, new = path.read_bytes().splitlines(keepends=True)
    assert (old, json.loads(new)["type"]) == (before, "sse:drop")


async def test_a_run_that_records_nothing_leaves_no_file(har):
    async with Proxy(Settings(port=0, record_har=har)):
        assert har.exists()
    assert [*har.parent.iterdir()] == []


@posix_only
@pytest.mark.parametrize("name", ["SIGHUP", "SIGKILL"])
async def test_what_has_finished_outlives_a_signal(serve, upstream, har, name):
    process = serve("--upstream", upstream.url, "--record-har", har, "--record", har.parent)
    bodies = [b"%d" % number * 400_000 for number in range(6)]
    for body in bodies:
        upstream.reply = whole(body)
        await process.fetch()
    upstream.reply = head() + chunk(DONE)  # an SDK goes on at this event, before the stream's end
    client = await (await process.open()).read_until(DONE)
    process.inside.send_signal(getattr(signal, name))
    assert process.inside.wait(30) == (0 if name == "SIGHUP" else -signal.SIGKILL)
    client.close()
    assert len(json.loads(har.read_bytes())["log"]["entries"]) == 7
    assert played(har) == [(body, "clean") for body in (*bodies, DONE)]
    assert "end: clean" in (har.parent / "0001-root.yaml").read_text()


async def test_each_answer_is_written_once(start_proxy, upstream, har, monkeypatch):
    sizes, write_all = [], har_recorder.write_all

    def counted(file, data):
        sizes.append(len(data))
        write_all(file, data)

    monkeypatch.setattr(har_recorder, "write_all", counted)
    upstream.reply = whole(b"x" * 1000)
    proxy = await start_proxy(upstream.url, record_har=har)
    for _ in range(30):
        await proxy.fetch()
    assert har.stat().st_size < sum(sizes) < 1.1 * har.stat().st_size


async def test_a_save_that_was_torn_costs_no_earlier_answer(start_proxy, upstream, har):
    proxy = await start_proxy(upstream.url, record_har=har)
    upstream.reply = whole(b"first")
    await proxy.fetch()
    upstream.reply = head() + chunk(tokens(1))
    client = await (await proxy.open()).read_until(tokens(1))
    before = await until(lambda: b"data: 1" in (data := har.read_bytes()) and data)
    upstream.reply = whole(b"second")
    await proxy.fetch()
    after, torn = har.read_bytes(), har.with_name("torn.har")
    for size in range(0, len(after), 37):
        torn.write_bytes(after[:size] + before[size:])
        if b'"first"' in after[:size]:
            assert played(torn)[0] == (b"first", "clean")
    torn.write_bytes(after.replace(b'"first"', b"first"))
    with pytest.raises(ProfileError, match="is not a HAR, which is JSON"):
        played(torn)
    client.close()


@posix_only
@pytest.mark.parametrize(
    ("flag", "name"), [("--record-har", "a.har"), ("--record", "."), ("--log-file", "log")]
)
async def test_a_full_disk_gives_exit_1_and_no_empty_recording(serve, upstream, har, flag, name):
    import resource

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150, 150))

    har.parent.mkdir()
    flags = ("--upstream", upstream.url, flag, har.parent / name)
    keys = {"env": {"PYTHONDONTWRITEBYTECODE": "1"}, "stderr": subprocess.PIPE}
    process = serve(*flags, preexec_fn=fill_the_disk, **keys)
    await process.put({"fault": "drop", "onNth": 1})
    upstream.streams(tokens(1, 2))
    assert (await process.fetch()).body == tokens(2)
    process.inside.terminate()
    assert process.inside.wait(30) == 1
    assert b"File too large" in process.inside.stderr.read()
    assert [path.name for path in har.parent.iterdir()] == ["log"] * (name == "log")
