"""mitmproxy needs Python 3.12 and pins many libraries, so it gets an environment of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.speed.events import BenchError

VERSION = "12.3.1"
_HOME = Path(__file__).parents[2] / ".cache" / f"mitmproxy-{VERSION}"
MITMDUMP = _HOME / "bin" / "mitmdump"


def install() -> None:
    if MITMDUMP.exists():
        return
    print(f"installing mitmproxy {VERSION} in {_HOME}", file=sys.stderr)
    try:
        subprocess.run([_find_python(), "-m", "venv", "--clear", _HOME], check=True)
        pip = [str(_HOME / "bin" / "python"), "-m", "pip"]
        subprocess.run([*pip, "install", "--quiet", f"mitmproxy=={VERSION}"], check=True)
    except subprocess.CalledProcessError:
        shutil.rmtree(_HOME, ignore_errors=True)
        raise BenchError("mitmproxy could not be installed; the cause is above") from None


def _find_python() -> str:
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    candidates = [
        os.environ.get("MITMPROXY_PYTHON"),
        shutil.which("python3.12"),
        *map(str, pyenv.glob("versions/3.12*/bin/python")),
        sys.executable,
    ]
    for python in filter(None, candidates):
        probe = [python, "-c", "import sys; sys.exit(sys.version_info < (3, 12))"]
        if shutil.which(python) and subprocess.run(probe, capture_output=True).returncode == 0:
            return python
    raise BenchError("mitmproxy needs Python 3.12: install it, or set MITMPROXY_PYTHON to its path")
