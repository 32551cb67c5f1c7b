"""Hunts chat apps that are built on other people's frameworks, with one happy-path test.

    python -m compat.hunt_apps                    every app
    python -m compat.hunt_apps gradio -- --only end   one app, with more flags for `hunt`

Each app's report, with the pictures by which to check its findings, is left in build/hunt-apps.
It fails if an app lacks a symptom that is known of it, or has one that is not.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from compat.install import CACHE, HERE

ROOT, APPS = HERE.parent, HERE / "apps"
TEST = ["node", "node_modules/@playwright/test/cli.js", "test", "-c", "compat/apps"]
_QUIET = {
    "DO_NOT_TRACK": "1",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_OFFLINE": "1",
    "OTEL_SDK_DISABLED": "true",
    "STREAMLIT_BROWSER_GATHER_USAGE_STATS": "false",
    "no_proxy": "*",
}


class App(NamedTuple):
    package: str | None  # as pip takes it
    command: str
    symptoms: set[str]
    env: tuple[tuple[str, str], ...] = ()


_STREAMLIT = "--server.headless true --server.address 127.0.0.1 --server.fileWatcherType none"
KNOWN = {
    "gradio": App("gradio==6.34.0", "gradio_chat.py", {"silent_loss", "lost_work", "stuck"}),
    "chainlit": App(
        "chainlit==2.12.0",
        "-m chainlit run chainlit_chat.py --headless --port {port}",
        {"silent_loss", "stuck"},
    ),
    "use-chat": App(
        None, str(ROOT / "examples/use-chat/server.js"), {"silent_loss", "needless_error", "stuck"}
    ),
    "streamlit": App(
        "streamlit==1.69.0",
        f"-m streamlit run streamlit_chat.py {_STREAMLIT} --server.port {{port}}",
        {"silent_loss", "stuck"},
    ),
    "nicegui": App("nicegui==4.2.0", "nicegui_chat.py", {"silent_loss", "stuck"}),
    "nicegui-careful": App("nicegui==4.2.0", "nicegui_chat.py", set(), (("CAREFUL", "1"),)),
}


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def _program(app: App, venvs: Path) -> str:
    if app.package is None:
        return "node"
    venv = venvs / app.package.partition("=")[0] / ".venv"
    python = str(venv / "bin" / "python")
    if not venv.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", app.package, "openai"], check=True)
    return python


@contextmanager
def _serving(app: App, program: str, proxy_port: int, out: Path) -> Iterator[str]:
    """The app runs in a copy of its folder, since some write files beside themselves."""
    port, folder = _free_port(), shutil.copytree(APPS, out / "app", dirs_exist_ok=True)
    model = {"OPENAI_BASE_URL": f"http://127.0.0.1:{proxy_port}/v1", "OPENAI_API_KEY": "none"}
    env = os.environ | _QUIET | model | {"PORT": str(port)} | dict(app.env)
    argv = [program, *app.command.format(port=port).split()]
    with (out / "app.log").open("w") as log:
        server = subprocess.Popen(argv, cwd=folder, env=env, stdout=log, stderr=log)
    try:
        while True:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            if server.poll() is not None:
                sys.exit(f"The app did not start; see {log.name}")
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


def hunt(app: App, venvs: Path, flags: list[str], out: Path) -> dict[str, Any]:
    out.mkdir(parents=True, exist_ok=True)
    port, report = _free_port(), out / "hunt.json"
    with _serving(app, _program(app, venvs), port, out) as url, (out / "hunt.log").open("w") as log:
        where = ["--port", str(port), "--upstream", url, "--profile", str(APPS / "model.yaml")]
        kept = ["--out", str(out), "--json", str(report)]
        argv = [sys.executable, "-m", "sse_chaos", "hunt", *where, *kept, *flags, "--", *TEST]
        env = os.environ | {"TEST_RESULTS": str(out / "test-results")}
        if subprocess.run(argv, cwd=ROOT, env=env, stdout=log, stderr=log).returncode not in (0, 1):
            sys.exit(f"The hunt did not work; see {log.name}")
    result: dict[str, Any] = json.loads(report.read_text("utf-8"))
    return result


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("apps", nargs="*", metavar="APP", help=", ".join(KNOWN))
    parser.add_argument("--venvs", type=Path, default=CACHE, help="where the apps are installed")
    parser.add_argument("--out", type=Path, default=ROOT / "build/hunt-apps")
    given = [*sys.argv[1:], "--"]
    arguments, flags = (
        parser.parse_args(given[: given.index("--")]),
        given[given.index("--") + 1 : -1],
    )
    if unknown := set(arguments.apps) - set(KNOWN):
        parser.error(f"no app is named {min(unknown)}")

    print("| App | Runs | Seconds | Unclear | Findings |\n|---|---|---|---|---|")
    wrong = []
    for name in arguments.apps or KNOWN:
        report = hunt(KNOWN[name], arguments.venvs, flags, arguments.out.absolute() / name)
        symptoms = [finding["symptom"] for finding in report["findings"]]
        unclear = sum(case["verdict"] == "unclear" for case in report["cases"])
        row = (name, report["runs"], round(report["seconds"]), unclear, ", ".join(symptoms))
        print(f"| {' | '.join(map(str, row))} |", flush=True)
        wrong += [name] * (set(symptoms) != KNOWN[name].symptoms and not flags)
    if wrong:
        sys.exit(f"Other symptoms than the known ones: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
