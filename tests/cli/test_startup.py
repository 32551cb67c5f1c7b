"""What the command line leaves out to start quickly must not be missed afterwards."""

import gc
import os
import ssl

import pytest
import trustme

from sse_chaos.cli.startup import importing_quickly
from tests.support.upstream import LAST_CHUNK, ScriptedUpstream, head


async def test_https_upstreams_are_checked_against_the_systems_certificates(serve, tmp_path):
    authority, other = trustme.CA(), trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    secure = await ScriptedUpstream().start(context)
    secure.reply = head() + LAST_CHUNK
    statuses = []
    for trusted in (authority, other):
        trusted.cert_pem.write_to_path(system := tmp_path / "system.pem")
        proxy = serve("--upstream", secure.url, env={"SSL_CERT_FILE": str(system)})
        statuses.append((await proxy.fetch()).status)
    await secure.stop()
    assert statuses == [200, 502]


@pytest.mark.parametrize("certificates", [None, "/etc/mine.pem"])
def test_the_environment_and_the_collector_are_put_back(monkeypatch, certificates):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    if certificates:
        monkeypatch.setenv("SSL_CERT_FILE", certificates)
    with pytest.raises(ImportError), importing_quickly():
        raise ImportError
    gc.unfreeze()
    assert (os.environ.get("SSL_CERT_FILE"), gc.isenabled()) == (certificates, True)
