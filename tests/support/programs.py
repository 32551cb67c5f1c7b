"""What a test needs from outside Python. If it is missing, the test skips, or in CI fails."""

import os
import shutil
import socket
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Real providers' streams are other people's data, so they are not in the repository.
RECORDED_STREAMS = ROOT / folder if (folder := os.environ.get("RECORDED_STREAMS")) else None
_PORTS = count(10_000 + os.getpid() % 100 * 200)


def free_port():
    """It is below those that the kernel hands out, so no connection takes it before the server."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_PORTS))):
            return port


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need_npm_package(name):
    folder = ROOT / "node_modules" / name
    need(shutil.which("node") and folder.is_dir(), "Node and `npm ci`")
    return folder


def need_chromium():
    names = (os.environ.get("CHROMIUM") or "chromium", "chromium-browser", "google-chrome")
    need(any(map(shutil.which, names)), "Chromium, on PATH or in the variable CHROMIUM")
