"""Installs into a clean environment, as a user does, and runs the result outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from sse_chaos.demo.answer import RECORDS
from sse_chaos.profiles import ready_profiles
from tests.support.driver import Driver
from tests.support.programs import ROOT, need

pytestmark = pytest.mark.timeout(900)
CLEAN = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "SSE_CHAOS_", "GIT_"))}


def run(*argv, cwd=None, status=0):
    done = subprocess.run(argv, cwd=cwd, env=CLEAN, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    """Built from the sdist, which is thereby tested too."""
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", copy_of_checkout(folder))
    [built] = (folder / "dist").glob("*.whl")
    return built


def git_url(folder):
    source = copy_of_checkout(folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", *author, "commit", "--no-gpg-sign", "--no-verify", "-m", "Test", cwd=source)
    return f"git+{source.as_uri()}"


def copy_of_checkout(folder):
    """With edits that are not committed yet, and without what git ignores."""
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / "source" / name)
    return folder / "source"


@pytest.mark.parametrize("package", [wheel, git_url])
async def test_installs_and_runs_anywhere(package, tmp_path, start_program):
    need(shutil.which("git") and (ROOT / ".git").exists(), "git, and a clone")
    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", "--without-pip", programs.parent)
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    run(*pip, "install", "--no-compile", package(tmp_path), cwd=tmp_path)
    shutil.rmtree(tmp_path / "source")
    command, elsewhere = programs / "sse-chaos", tmp_path / "elsewhere"
    elsewhere.mkdir()

    where = "import sse_chaos; print(sse_chaos.__file__)"
    assert run(programs / "python", "-c", where, cwd=elsewhere).startswith(str(programs.parent))
    # Listing the commands imports each, so a dependency that is not declared shows here.
    assert "hunt" in run(command, "--help", cwd=elsewhere)
    run(command, "validate", *ready_profiles(), cwd=elsewhere)

    flags = ["--port", "0", "--profile", "early-end"]
    proxy = Driver(start_program(command, "demo", *flags, cwd=elsewhere, env=CLEAN))
    assert b'data-testid="prompt"' in (await proxy.fetch("/chat")).body
    for file in (ROOT / "sse_chaos/demo/static").glob("*.[cj]s*"):
        assert (await proxy.fetch(f"/chat/assets/{file.name}")).body == file.read_bytes()
    assert (await proxy.fetch("/chat/stream")).body == b"".join(RECORDS[:5])
    assert [entry["type"] for entry in await proxy.log()] == ["sse:close"]
    assert (await proxy.call("GET", "/")).status == 200

    # pytest comes only now, so that it hides no missing dependency above.
    run(*pip, "install", "--no-compile", "pytest")
    run(command, "init", "--pytest", cwd=elsewhere)
    failure = run(programs / "pytest", cwd=elsewhere, status=1)
    assert "DID NOT RAISE" in failure and "sse:close" in failure
    starter = elsewhere / "test_chat.py"
    starter.write_text(starter.read_text().replace("# To mend it: ", ""))
    assert "1 passed" in run(programs / "pytest", cwd=elsewhere)
