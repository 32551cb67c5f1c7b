"""The programs under test: how each is started, and what it has used."""

import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.speed.channels import PATIENCE
from benchmarks.speed.client import fetch
from benchmarks.speed.events import EVENT_SIZE, BenchError
from benchmarks.speed.mitmproxy_install import MITMDUMP

DIRECT, NGINX, MITMPROXY, CHAOS = "no proxy", "nginx", "mitmproxy", "sse-chaos"
PEERS = (DIRECT, NGINX, MITMPROXY, CHAOS)

ROOT = Path(__file__).parents[2]
NGINX_PROGRAM = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")

# Each decides on every event, and one event in a thousand gets it.
TWO_RULES: dict[str, Any] = {
    "seed": 1,
    "rules": [
        {"fault": "drop", "eventType": "token", "probability": 0.001},
        {"fault": "duplicate", "eventType": "token", "probability": 0.001},
    ],
}

KIND_RULE: dict[str, Any] = {
    "seed": 1,
    "rules": [{"fault": "drop", "kind": "text_delta", "probability": 0.001}],
}

_NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{ worker_connections 10240; }}
http {{
    access_log off;
    client_body_temp_path .;
    proxy_temp_path .;
    fastcgi_temp_path .;
    uwsgi_temp_path .;
    scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://127.0.0.1:{upstream};
            proxy_http_version 1.1;
            proxy_buffering off;
            proxy_read_timeout 1h;
            proxy_buffer_size 64k;
            proxy_buffers 4 64k;
        }}
    }}
}}
"""


@dataclass
class Peer:
    name: str
    port: int
    pid: int
    start_seconds: float = 0  # until a request had passed through it
    profiled: bool = False

    def cpu_seconds(self) -> float:
        """User and system time of all its threads, to the nanosecond.

        A load reads it just before and after the work that counts, which is a profiler's cue too.
        """
        if self.profiled:
            os.kill(self.pid, signal.SIGUSR1)
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def resident_kib(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0])

    def control(self, method: str, path: str, body: Any = None) -> Any:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE)) as connection:
            connection.request(method, f"/__chaos{path}", body and json.dumps(body).encode())
            response = connection.getresponse()
            text = response.read()
        if response.status != 200:
            raise BenchError(f"{method} {path} got {response.status}: {text[:300]!r}")
        return json.loads(text)

    def faults(self) -> dict[int, list[tuple[str, int]]]:
        """The default scope's applied faults, by request: each one's log type and event."""
        by_request: dict[int, list[tuple[str, int]]] = {}
        entries = self.control("GET", "/log")["entries"] if self.name == CHAOS else []
        for entry in entries:
            if entry["applied"]:
                faults = by_request.setdefault(int(entry["detail"]["connectionId"]), [])
                faults.append((entry["type"], entry["detail"]["chunkIndex"]))
        return by_request


@dataclass
class Rig:
    """The upstream and the client share one core, and the proxy has another to itself."""

    upstream: Peer
    proxy_core: int
    folder: Path

    @contextmanager
    def running(
        self, name: str, profile: dict[str, Any] | None = None, calls_file: Path | None = None
    ) -> Iterator[Peer]:
        """A fresh process. Only sse-chaos takes the profile, and a file for cProfile's counts."""
        if name == DIRECT:
            yield self.upstream
            return
        with _reserved_port() as port:
            command = self._command(name, port, profile or {}, calls_file)
            with self._started(name, port, command) as peer:
                peer.profiled = calls_file is not None
                yield peer

    @contextmanager
    def _started(self, name: str, port: int, command: list[str]) -> Iterator[Peer]:
        # An installed Python program has its bytecode cached; the first start writes it.
        environment = {
            key: value
            for key, value in os.environ.items()
            if key != "PYTHONDONTWRITEBYTECODE" and not key.startswith("SSE_CHAOS_")
        }
        output = self.folder / "output"
        start = time.perf_counter()
        with output.open("wb") as sink, _on_core(self.proxy_core):
            process = subprocess.Popen(command, stdout=sink, stderr=sink, env=environment, cwd=ROOT)
        with _ended(process):
            while not _passes_a_request(port):
                if process.poll() is not None or time.perf_counter() > start + PATIENCE:
                    raise BenchError(f"{name} did not start: {output.read_text()[-1000:]}")
                time.sleep(0.001)
            peer = Peer(name, port, process.pid, time.perf_counter() - start)
            if name == CHAOS:
                peer.control("POST", "/reset")  # so that requests are numbered from 1
            yield peer

    def _command(
        self, name: str, port: int, profile: dict[str, Any], calls_file: Path | None
    ) -> list[str]:
        url = f"http://127.0.0.1:{self.upstream.port}"
        if name == NGINX:
            assert NGINX_PROGRAM is not None
            config = self.folder / "nginx.conf"
            config.write_text(_NGINX_CONFIG.format(port=port, upstream=self.upstream.port))
            return [NGINX_PROGRAM, "-p", str(self.folder), "-c", str(config), "-e", "stderr"]
        if name == MITMPROXY:
            return [
                *(str(MITMDUMP), "--quiet", "--mode", f"reverse:{url}@127.0.0.1:{port}"),
                *("--set", "stream_large_bodies=1", "--set", f"confdir={self.folder}"),
            ]
        file = self.folder / "profile.json"
        file.write_text(json.dumps(profile))
        module = ["benchmarks.speed.profiled", str(calls_file)] if calls_file else ["sse_chaos"]
        return [
            *(sys.executable, "-m", *module, "serve", "--port", str(port)),
            *("--upstream", url, "--profile", str(file)),
        ]


@contextmanager
def rig() -> Iterator[Rig]:
    cores = sorted(os.sched_getaffinity(0))
    command = [sys.executable, "-m", "benchmarks.speed.upstream"]
    with (
        _on_core(cores[0]),
        tempfile.TemporaryDirectory(prefix="sse-chaos-bench-") as folder,
        _ended(subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT)) as process,
    ):
        assert process.stdout is not None
        upstream = Peer(DIRECT, int(process.stdout.readline()), process.pid)
        yield Rig(upstream, cores[-1], Path(folder))


@contextmanager
def _reserved_port() -> Iterator[int]:
    """Bound but not listening: the peer can still take it, and nothing else is given it."""
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def _passes_a_request(port: int) -> bool:
    try:
        fetch(port, f"/flood/1/{EVENT_SIZE}/{EVENT_SIZE}")
    except ConnectionRefusedError:
        return False
    return True


@contextmanager
def _on_core(core: int) -> Iterator[None]:
    """A process started meanwhile stays there."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextmanager
def _ended(process: "subprocess.Popen[bytes]") -> Iterator["subprocess.Popen[bytes]"]:
    with process:
        try:
            yield process
        finally:
            process.kill()
