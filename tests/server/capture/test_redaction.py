import base64
import json

import pytest
import yaml

from sse_chaos.server.capture.recording import recorder
from sse_chaos.server.capture.redaction import REDACTED, Redaction
from tests.support.frames import chunk_frame, frame
from tests.support.offline import tokens

JWT = "eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0."
SECRET_NAMES = """Authorization Proxy-Authorization Cookie X-Api-Key apikey authKey key token[]
    Cf-Access-Jwt-Assertion Cf-Access-Client-Secret X-Vercel-Protection-Bypass ticket authTicket
    X-Amzn-Oidc-Data X-Ms-Client-Principal X-CSRF X-Amz-Signature SAMLResponse sid PHPSESSID code
    code_verifier user[password] X-Auth-User otp sig""".split()  # noqa: SIM905
PLAIN_NAMES = """Accept Last-Event-ID Idempotency-Key max_tokens author keyword encoding ticket_id
    X-Session-Mode prompt Content-Type side""".split()  # noqa: SIM905


@pytest.mark.parametrize("name", SECRET_NAMES)
def test_a_secrets_name_masks_its_value(name):
    assert Redaction().headers([(name, "hush"), (name, "hush")]) == {name.lower(): REDACTED}
    assert Redaction().url(f"/a?n=1&{name}=hush&m=2") == f"/a?n=1&{name}={REDACTED}&m=2"


@pytest.mark.parametrize("name", PLAIN_NAMES)
def test_other_names_are_masked_only_when_asked(name):
    assert Redaction().header(name, "shown") == "shown"
    assert Redaction().url(f"/a?{name}=shown") == f"/a?{name}=shown"
    assert Redaction([name.upper()]).header(name, "hush") == REDACTED
    assert Redaction([name.upper()]).url(f"/a?{name}=hush") == f"/a?{name}={REDACTED}"


@pytest.mark.parametrize("value", [JWT, "Bearer hush", "Basic bWU6aHVzaA==", "sk-" + "hush" * 5])
def test_a_credentials_form_masks_it_under_any_name(value):
    assert Redaction().header("X-Who", value) == REDACTED
    assert Redaction().url(f"/a?who={value.replace(' ', '%20')}") == f"/a?who={REDACTED}"


def test_what_only_looks_like_a_credential_is_kept():
    headers = {
        "www-authenticate": 'Bearer resource_metadata="http://a/.well-known/x"',
        "access-control-allow-credentials": "true",
    }
    assert Redaction().headers(headers.items()) == headers
    url = "/a?q=Basic%20math&r=Basic+set+theory"
    assert Redaction().url(url) == url


def test_a_url_in_any_header_is_masked():
    shown = Redaction().header("Location", "https://me:hush@host/a?n=1&ticket=hush")
    assert shown == f"https://{REDACTED}@host/a?n=1&ticket={REDACTED}"


def test_a_rule_keeps_what_says_nothing_of_a_value():
    rule = {"urlPattern": "key=*", "hasHeaders": {"Cookie": "*", "Authorization": None}}
    assert Redaction().rule(rule) == rule


def test_a_har_inside_a_fixture_is_masked():
    response = {
        "headers": [{"name": "Set-Cookie", "value": "hush"}],
        "cookies": [{"value": "hush"}],
    }
    entry = {"request": {"url": "http://a/?n=1&key=hush"}, "response": response}
    shown = str(Redaction().profile({"fixtures": [{"har": {"log": {"entries": [entry]}}}]}))
    assert ("hush" in shown, "n=1" in shown) == (False, True)


async def test_shared_evidence_holds_no_secret(start_proxy, upstream, tmp_path):
    upstream.streams(tokens(1))
    proxy = await start_proxy(upstream.url, redact=("X-Tenant", "who"), log_file=tmp_path / "log")
    sent = {"Authorization": "Bearer hush", "X-Tenant": "hush"}
    await proxy.put(
        {"fault": "headers", "requestHeaders": sent, "responseHeaders": {"Set-Cookie": "a=hush"}},
        {"fault": "drop", "queryParams": {"key": "hush", "who": "hush"}},
        {"fault": "delay", "delayMs": 1, "urlPattern": "ticket=hush", "hasHeaders": sent},
        fixtures=[{"urlPattern": "/f?key=hush", "hasHeaders": {"X-Api-Key": "hush"}, "events": []}],
    )
    await proxy.fetch("/s?key=hush&who=hush&ticket=hush", headers=sent)
    shared = [await proxy.ok("GET", path) for path in ("/log", "/requests/1", "/audit", "/report")]
    shared += [await proxy.ok("GET", path, redact="true") for path in ("/profile", "/frozen")]
    assert "hush" not in str(shared) + (tmp_path / "log").read_text()
    assert len(yaml.safe_load(shared[-1])["rules"]) == 3
    assert b"Bearer hush" in await proxy.ok("GET", "/frozen")


async def test_an_error_of_the_proxys_own_holds_no_secret(start_proxy):
    proxy = await start_proxy(redact=("who",))
    response = await proxy.fetch("/s?who=hush")
    [request] = await proxy.requests()
    assert (request["status"], "no upstream serves" in request["error"]) == (502, True)
    assert "hush" not in f"{response.body}{request}"


@pytest.mark.parametrize("read", [1, 7, 64])
@pytest.mark.parametrize("members", [{"text": "use sk-" + "Zq7x" * 8}, {"password": "Zq7x" * 8}])
@pytest.mark.parametrize(
    ("framing", "spell"),
    [
        ("sse", lambda data: f"data: {json.dumps(data)}\n\n".encode()),
        ("aws-eventstream", lambda data: frame("plain", data)),
        ("aws-eventstream", chunk_frame),
    ],
)
def test_a_secret_across_the_pieces_of_a_huge_record_is_masked(
    monkeypatch, framing, spell, members, read
):
    monkeypatch.setattr(recorder, "MAX_BODY", 100)
    seen = recorder.SeenEvents(framing, Redaction())
    data = spell({"before": "a " * 90, **members}) + (harmless := spell({"a": 1}))
    saved = b"".join(seen.take(data[n : n + read])[0] for n in range(0, len(data), read))
    in_base64 = [base64.b64encode(b"Zq7x" * 4)[n : n + 8] for n in range(4)]
    assert not any(part in saved for part in (b"q7xZ", *in_base64))
    assert saved.endswith(harmless)
