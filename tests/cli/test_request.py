"""The request that `check --server` makes of its flags."""

import pytest

from sse_chaos.cli.request import wanted_request
from sse_chaos.server import SetupError

URL = "http://127.0.0.1:4000/chat"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_is_sent_as_utf8(tmp_path, encoding):
    path = tmp_path / "request.json"
    path.write_bytes('{"q": "é"}\r\n'.encode(encoding))
    wanted = wanted_request(URL, f"@{path}", [])
    assert (wanted.method, wanted.body) == ("POST", '{"q": "é"}'.encode())
    assert wanted.headers["Content-Type"] == "application/json"


def test_a_json_file_must_hold_json(tmp_path):
    (tmp_path / "request.json").write_text("// a comment\n{}")
    with pytest.raises(SetupError, match="not valid JSON"):
        wanted_request(URL, f"@{tmp_path}/request.json", [])


def test_a_header_beats_the_default():
    wanted = wanted_request(f"{URL}?q=a b", "{", ["content-type: text/plain", "Host: app"])
    outgoing = wanted.outgoing({})
    assert outgoing.target == "/chat?q=a%20b"
    assert [outgoing.headers.getall(n) for n in ("Host", "Content-Type")] == [
        ["app"],
        ["text/plain"],
    ]


@pytest.mark.parametrize(
    ("url", "data", "headers", "cause"),
    [
        ("localhost:4000", None, [], "takes a URL"),
        ("http://a:99999", None, [], "takes a URL"),
        ("http://a..b", None, [], "takes a URL"),
        ("http://a b", None, [], "takes a URL"),
        ("http://ann:secret@a", None, [], "credentials"),
        (URL, "{q: 1}", [], "not valid JSON"),
        (URL, "@missing.json", [], "cannot read missing.json"),
        (URL, None, ["no colon"], "a name and a value"),
        (URL, None, ["A: b\r\nC: d"], "a name and a value"),
    ],
)
def test_bad_input_names_its_cause(url, data, headers, cause):
    with pytest.raises(SetupError, match=cause):
        wanted_request(url, data, headers)
