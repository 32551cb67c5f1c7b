"""Behind a default nginx, an app that forgets `X-Accel-Buffering` keeps its bug."""

import asyncio
import shutil
import socket
import subprocess

import pytest

from tests.support import raw
from tests.support.driver import until
from tests.support.offline import tokens
from tests.support.programs import need
from tests.support.upstream import chunk, head

CONFIG = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server { listen 127.0.0.1:%d; location / { proxy_pass %s; } }
}
"""


@pytest.fixture
async def nginx(proxy, tmp_path):
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    need(program, "nginx")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "nginx.conf").write_text(CONFIG % (port, proxy.url))

    def listens():
        with socket.socket() as sock:
            return sock.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            await until(listens)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


async def test_only_the_app_can_turn_buffering_off(nginx, proxy, upstream):
    """One nginx process serves both, so by the second's event it has had the first's."""

    async def first_event(*lines):
        client = await raw.send(nginx)
        (await upstream.visits.get()).write(head("text/event-stream", *lines) + chunk(tokens(1)))
        return await (await client.read_head()).read_until(tokens(1))

    async def all_sent():
        return all(request["eventsOut"] for request in await proxy.requests())

    forgetful = asyncio.create_task(first_event())
    await until(lambda: upstream.seen)
    await until(all_sent)
    for _ in range(2):
        await first_event("X-Accel-Buffering: no")
    assert not forgetful.done()
    forgetful.cancel()
