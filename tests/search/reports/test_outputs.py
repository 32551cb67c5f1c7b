"""Which files a search replaces, and which it leaves."""

from pathlib import Path

import pytest

from sse_chaos.search.reports.outputs import Outputs
from sse_chaos.server import SetupError

FOUND = "# Found by sse-chaos hunt.\nrules: []\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*names, tool="hunt", spared=None):
    outputs = Outputs(tool, Path("out"), None, None, None, spared)
    outputs.clear()
    for name in names:
        outputs.save(outputs.free_path(name, []), FOUND.replace("hunt", tool))
    return sorted(path.name for path in Path("out").iterdir()), [p.name for p in outputs.foreign]


def test_a_run_removes_the_files_of_the_last_but_not_those_of_the_other_command():
    run("1-a.yaml", "2-b.yaml", "hunt.html")
    run("crlf.yaml", tool="check")
    assert run("1-a.yaml") == (["1-a.yaml", "crlf.yaml"], [])


@pytest.mark.parametrize(
    "edit",
    [
        lambda data: data + b"seed: 2\n",
        lambda data: data.replace(b"[]", b"[{fault: drop}]"),
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"",
    ],
)
def test_an_edited_finding_stays_and_is_named(edit):
    run("1-a.yaml")
    path = Path("out/1-a.yaml")
    path.write_bytes(edited := edit(path.read_bytes()))
    for _ in range(2):
        assert run("1-a.yaml") == (["1-a-2.yaml", "1-a.yaml"], ["1-a.yaml"])
    assert path.read_bytes() == edited


def test_a_renamed_finding_and_the_one_in_use_stay():
    run("1-a.yaml", "2-b.yaml")
    Path("out/1-a.yaml").rename("out/kept.yaml")
    kept = ["2-b.yaml", "kept.yaml"]
    assert run(spared=Path("out/../out/2-b.yaml")) == (kept, kept)


def test_nothing_is_written_through_a_link():
    Path("out").mkdir()
    Path("out/hunt.html").symlink_to("../mine.html")
    assert run("hunt.html") == (["hunt-2.html", "hunt.html"], ["hunt.html"])
    assert not Path("mine.html").exists()


@pytest.mark.parametrize("text", ['{\n  "name": "app"\n}', '<?xml version="1.0"?><testsuite/>'])
def test_a_result_does_not_replace_another_file(text):
    Path("mine").write_text(text)
    with pytest.raises(SetupError, match="mine: it is not an earlier result"):
        Outputs("hunt", None, None, Path("mine"), None)
