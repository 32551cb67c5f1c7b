"""The relays and gateways that are checked. Their apps and settings are in relays/."""

import json
import re
import secrets
import socket
import subprocess
from pathlib import Path
from typing import NamedTuple

from compat.install import HERE, QUIET, node_with, program, python_with

_FILES = HERE / "relays"
_PINNED = json.loads((_FILES / "package.json").read_text())["dependencies"]
_PATH = "/v1/chat/completions"


class Server(NamedTuple):
    """One with no packages is a program on PATH, in whatever version that is."""

    name: str
    file: str
    arguments: str  # `launch` fills in names such as @PORT@, here and in the file
    packages: tuple[str, ...] = ()  # the first gives the version


class Launch(NamedTuple):
    argv: list[str]
    url: str
    header: str  # for a server that wants a key
    provider_port: int
    version: str


_FASTAPI = ("fastapi==0.170.4", "uvicorn==0.58.0", "openai==3.76.1")
_LITELLM = "-m litellm.proxy.proxy_cli --config @FILE@ --host 127.0.0.1 --port @PORT@"
_TRAEFIK = (
    "--entrypoints.web.address=127.0.0.1:@PORT@ --providers.file.filename=@FILE@"
    " --global.checknewversion=false --global.sendanonymoususage=false"
)
SERVERS = (
    Server("FastAPI with openai", "fastapi_app.py", "@FILE@ @PORT@", _FASTAPI),
    Server("LiteLLM", "litellm.yaml", _LITELLM, ("litellm[proxy]==1.108.22",)),
    Server("AI SDK route", "ai-route.mjs", "@PORT@", ("ai",)),
    Server("Express with compression", "express.mjs", "@PORT@", ("express",)),
    Server("Express with compression and flush()", "express.mjs", "@PORT@ flush", ("express",)),
    Server("http-proxy-middleware", "proxy-middleware.mjs", "@PORT@", ("http-proxy-middleware",)),
    Server("nginx", "nginx.conf", "-e stderr -p @FOLDER@ -c @FILE@"),
    Server("Caddy", "Caddyfile", "run --config @FILE@"),
    Server("Traefik", "traefik.yaml", _TRAEFIK),
    Server("HAProxy", "haproxy.cfg", "-db -f @FILE@"),
)


def launch(server: Server, folder: Path) -> Launch:
    """Installs what it needs, and writes its settings into `folder`."""
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        port, provider = a.getsockname()[1], b.getsockname()[1]
    values = {"PORT": port, "PROVIDER": provider, "FOLDER": folder, "FILE": folder / server.file}
    values["KEY"] = f"sk-{secrets.token_hex(32)}"

    def filled(text: str) -> str:
        return re.sub(r"@([A-Z]+)@", lambda name: str(values[name[1]]), text)

    if server.file.endswith(".mjs"):
        start, version = node_with(_FILES / server.file), _PINNED[server.packages[0]]
    elif server.packages:
        start, version = python_with(server.packages), server.packages[0].partition("==")[2]
    else:
        path = program(server.name.lower())
        start = ["env", *QUIET, f"XDG_DATA_HOME={folder}", path]
        asked = [path, "-v" if server.name in ("nginx", "HAProxy") else "version"]
        said = subprocess.check_output(asked, stderr=subprocess.STDOUT, text=True)
        version = re.findall(r"\d+\.\d+\.\d+", said)[0]
    (folder / server.file).write_text(filled((_FILES / server.file).read_text()))
    argv = [*start, *map(filled, server.arguments.split())]
    url, header = f"http://127.0.0.1:{port}{_PATH}", filled("Authorization: Bearer @KEY@")
    return Launch(argv, url, header, provider, version)
