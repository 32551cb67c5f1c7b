"""Installs a published client under .cache/, once, and gives the command that runs it."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from compat.clients import CHROMIUM, Published

HERE = Path(__file__).parent
CACHE = HERE.parent / ".cache" / "compat"
# No telemetry, no look-ups, and no proxy: a client talks to loopback alone.
QUIET = (
    "DO_NOT_TRACK=1",
    "OTEL_SDK_DISABLED=true",
    "HF_HUB_DISABLE_TELEMETRY=1",
    "LANGSMITH_TRACING=false",
    "LITELLM_LOCAL_MODEL_COST_MAP=True",
    "OPENAI_AGENTS_DISABLE_TRACING=1",
    "no_proxy=*",
    "NO_PROXY=*",
)


class MissingProgramError(Exception):
    """Node or Chromium is not on this machine."""


class Ready(NamedTuple):
    argv: list[str]  # with {url} in it
    version: str


@contextmanager
def ready(client: Published) -> Iterator[Ready]:
    if client is CHROMIUM:
        with _browser() as browser:
            yield browser
        return
    python = client.language == "Python"
    with (
        _warm(client) if python else nullcontext(node_with(HERE / "node" / client.adapter)) as start
    ):
        yield Ready([*start, *client.arguments, "{url}"], client.version)


def program(*names: str) -> str:
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        raise MissingProgramError(f"{names[0]} is not on PATH")
    return found


@contextmanager
def _stale(folder: Path, recipe: bytes) -> Iterator[bool]:
    """Whether the folder must be filled anew. If so it is empty, and no other process has it."""
    CACHE.mkdir(parents=True, exist_ok=True)
    stamp, digest = folder / ".recipe", hashlib.sha256(recipe).hexdigest()
    with (CACHE / f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stale = not stamp.exists() or stamp.read_text() != digest
        if stale:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        yield stale
        stamp.write_text(digest)


def node_with(script: Path) -> list[str]:
    """The command that runs it, with the packages that its folder lists."""
    node, npm, folder = program("node"), program("npm"), CACHE / script.parent.name
    manifests = [script.parent / name for name in ("package.json", "package-lock.json")]
    with _stale(folder, b"".join(path.read_bytes() for path in manifests)) as stale:
        if stale:
            for path in manifests:
                shutil.copy(path, folder)
            quietly = ["--no-audit", "--no-fund", "--loglevel=error"]
            subprocess.run([npm, "ci", "--ignore-scripts", *quietly], cwd=folder, check=True)
        # A module finds packages by where it is, so the adapter runs from beside them.
        shutil.copy(script, folder / "next")
        os.replace(folder / "next", folder / script.name)
    return [
        "env",
        *QUIET,
        f"NODE_COMPILE_CACHE={CACHE / 'compiled'}",
        node,
        str(folder / script.name),
    ]


def python_with(packages: Sequence[str]) -> list[str]:
    """The command for a Python that has just these, the first of which is pinned."""
    wanted, folder = [*packages], CACHE / packages[0].replace("==", "-")
    with _stale(folder, repr((wanted, sys.version)).encode()) as stale:
        if stale:
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-warn-conflicts"]
            subprocess.run([*pip, "--no-compile", "--target", folder, *wanted], check=True)
    # -S keeps this project's own packages out of the client's sight.
    variables = [f"PYTHONPATH={folder}", "PYTHONUTF8=1"]
    return ["env", *QUIET, *variables, sys.executable, "-S"]


@contextmanager
def _warm(client: Published) -> Iterator[list[str]]:
    scripts = HERE / "python"
    with tempfile.TemporaryDirectory() as folder:
        address = f"{folder}/socket"
        python = python_with([f"{client.package}=={client.version}", *client.beside])
        argv = [*python, scripts / "warm.py", address, scripts / client.adapter]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
            assert host.stdout is not None
            if not host.stdout.readline():
                raise RuntimeError(f"{client.adapter} cannot import what it needs")
            yield [sys.executable, "-S", str(scripts / "run_warm.py"), address]


@contextmanager
def _browser() -> Iterator[Ready]:
    names = ("chromium", "chromium-browser", "google-chrome")
    chromium = os.environ.get("CHROMIUM") or program(*names)
    argv = [*node_with(HERE / "node" / CHROMIUM.adapter), chromium]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as host:
        assert host.stdout is not None
        url, _, version = host.stdout.readline().strip().partition(" ")
        if not url:
            raise RuntimeError(f"{chromium} did not start")
        reader = str(HERE / "python" / "read_chromium.py")
        yield Ready([sys.executable, "-S", reader, url, "{url}"], version)
