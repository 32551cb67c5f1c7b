"""The proxy's own CA, one that is kept in a folder, and the user's own certificate."""

import base64
import errno
import hashlib
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import serialization

from sse_chaos.server import SetupError
from sse_chaos.server.transport import authority
from sse_chaos.server.transport.authority import Authority
from tests.support import raw
from tests.support.driver import until


def strictly_trusting(pem):
    """As Python's default context is from 3.13 on."""
    context = ssl.create_default_context(cadata=pem.decode())
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


async def shake_hands(proxy, name, context):
    client = await raw.connect(proxy.url)
    try:
        await client.start_tls(name, context=context)
        return client.tls.getpeercert()
    finally:
        client.close()


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1", "::1", "sse-chaos", "a" * 63 + ".test"])
async def test_a_strict_client_accepts_the_port_under_any_name(proxy, caplog, name):
    assert await shake_hands(proxy, name, strictly_trusting(await proxy.ok("GET", "/ca.pem")))
    await proxy.ok("GET", "/health")
    assert caplog.messages == []


async def test_health_gives_the_hash_of_a_ca_that_each_proxy_makes_anew(start_proxy):
    proxy, other = await start_proxy(), await start_proxy()
    pem = await proxy.ok("GET", "/ca.pem")
    key = x509.load_pem_x509_certificate(pem).public_key()
    spki = key.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    digest = base64.b64encode(hashlib.sha256(spki).digest()).decode()
    assert (await proxy.ok("GET", "/health"))["caSpkiHash"] == digest
    assert (b"PRIVATE" in pem, await other.ok("GET", "/ca.pem") == pem) == (False, False)


async def test_a_client_that_does_not_trust_the_ca_is_reported_once(proxy, caplog):
    for _ in range(2):
        with pytest.raises(ssl.SSLCertVerificationError):
            await shake_hands(proxy, "localhost", ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    await until(lambda: caplog.messages)
    spki_hash = (await proxy.ok("GET", "/health"))["caSpkiHash"]
    [warning] = caplog.messages
    assert all(advice in warning for advice in ("/__chaos/ca.pem", "SSL_CERT_FILE", spki_hash))


async def test_running_out_of_descriptors_costs_one_connection(proxy, caplog, monkeypatch):
    def none_left(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    secure = raw.over("https", proxy.url)
    with monkeypatch.context() as patch:
        patch.setattr(Authority, "issue", none_left)
        with pytest.raises(AssertionError, match="reset during the handshake"):
            await raw.connect(secure)
    assert caplog.messages == ["cannot take a connection: [Errno 24] Too many open files"]
    assert (await raw.fetch(secure, "/__chaos/health")).status == 200


async def test_a_kept_ca_is_private_short_lived_and_used_again(start_proxy, tmp_path):
    folder = tmp_path / "new" / "ca"
    first, second = await start_proxy(ca_dir=folder), await start_proxy(ca_dir=folder)
    pem = (folder / "ca.pem").read_bytes()
    assert pem == await first.ok("GET", "/ca.pem") == await second.ok("GET", "/ca.pem")
    modes = {file.name: file.stat().st_mode & 0o777 for file in folder.iterdir()}
    assert modes == {"ca.pem": 0o644, "ca-key.pem": 0o600}
    certificate = x509.load_pem_x509_certificate(pem)
    assert certificate.not_valid_after_utc - certificate.not_valid_before_utc == timedelta(31)


def test_proxies_that_start_at_once_share_one_ca(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        pems = set(pool.map(lambda _: Authority.kept_in(tmp_path, ["localhost"]).pem, range(8)))
    assert pems == {(tmp_path / "ca.pem").read_bytes()}


async def test_a_kept_ca_is_good_only_for_the_hosts_that_were_named(
    start_proxy, tmp_path, caplog, monkeypatch
):
    named = {"intercept": ("*.app.test",), "allow_hosts": ("chaos:8080",)}
    proxy = await start_proxy(ca_dir=tmp_path, **named)
    context = strictly_trusting((tmp_path / "ca.pem").read_bytes())
    for name in ("localhost", "127.0.0.1", "::1", "www.app.test", "chaos"):
        assert await shake_hands(proxy, name, context)
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        await shake_hands(proxy, "bank.test", context)
    assert "--allow-host bank.test" in caplog.text
    with pytest.raises(SetupError, match=r"bank\.test is not one"):
        await start_proxy(ca_dir=tmp_path, intercept=("bank.test",))
    monkeypatch.setattr(Authority, "covers", lambda *_: True)  # as whoever stole the key would
    with pytest.raises(ssl.SSLCertVerificationError, match="permitted subtree"):
        await shake_hands(proxy, "bank.test", context)


async def test_a_kept_ca_that_has_run_out_is_replaced(start_proxy, tmp_path, caplog, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(authority, "_KEPT_LIFE", timedelta(hours=1))
        old = Authority.kept_in(tmp_path, ["localhost"]).pem
    caplog.clear()
    proxy = await start_proxy(ca_dir=tmp_path)
    assert old != await proxy.ok("GET", "/ca.pem") == (tmp_path / "ca.pem").read_bytes()
    assert "trust the new" in caplog.text


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda key: key.chmod(0o644), "chmod 600"),
        (lambda key: key.write_text("nonsense"), "not a CA that sse-chaos made"),
        (lambda key: key.unlink(), "has a ca.pem but no ca-key.pem"),
        (lambda key: key.unlink() or key.mkdir(), "Is a directory"),
    ],
)
async def test_a_bad_ca_dir_gets_one_line_and_is_left_alone(start_proxy, tmp_path, spoil, said):
    pem = Authority.kept_in(tmp_path, ["localhost"]).pem
    spoil(tmp_path / "ca-key.pem")
    with pytest.raises(SetupError, match=said):
        await start_proxy(ca_dir=tmp_path)
    assert (tmp_path / "ca.pem").read_bytes() == pem


@pytest.fixture
def own(tmp_path):
    """A folder with a user's own files."""
    issuer = trustme.CA()
    leaf = issuer.issue_cert("mine.test")
    key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None)
    files = {
        "ca": issuer.cert_pem.bytes(),
        "cert": leaf.cert_chain_pems[0].bytes(),
        "key": leaf.private_key_pem.bytes(),
        "both": leaf.private_key_and_cert_chain_pem.bytes(),
        "other": issuer.private_key_pem.bytes(),
        "empty": b"",
        "locked": key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(b"hush"),
        ),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    return tmp_path


@pytest.mark.parametrize(("cert", "key"), [("cert", "key"), ("both", None)])
async def test_the_users_own_certificate(start_proxy, own, cert, key):
    proxy = await start_proxy(tls_cert=own / cert, tls_key=key and own / key)
    assert await shake_hands(proxy, "mine.test", strictly_trusting((own / "ca").read_bytes()))
    assert (await raw.fetch(raw.over("h2", proxy.url), "/__chaos/health")).status == 200


@pytest.mark.parametrize(
    ("cert", "key", "said"),
    [
        (None, "key", "--tls-key needs --tls-cert"),
        ("cert", None, "add --tls-key"),
        ("missing", "key", "--tls-cert .*: No such file"),
        ("cert", "missing", "--tls-key .*: No such file"),
        ("key", "cert", "--tls-cert .*: it holds no PEM certificate"),
        ("cert", "empty", "--tls-key .*: it holds no PEM key"),
        ("cert", "other", "not the key of the first certificate"),
        ("cert", "locked", "the key is encrypted"),
    ],
)
async def test_a_bad_certificate_or_key_gets_one_line(start_proxy, own, cert, key, said):
    with pytest.raises(SetupError, match=said):
        await start_proxy(tls_cert=cert and own / cert, tls_key=key and own / key)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the encrypted key is in a file")
async def test_tls_needs_no_memfd_and_writes_no_file(start_proxy, monkeypatch, tmp_path):
    """conda-forge's Pythons have no `os.memfd_create`, and a container may have no /tmp."""
    monkeypatch.delattr("os.memfd_create", raising=False)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    proxy = await start_proxy()
    assert (await raw.fetch(raw.over("https", proxy.url), "/__chaos/health")).status == 200
