"""The image's health check: exits 0 if this container's proxy answers `/__chaos/health`.

The engine gives a health check the container's variables but not its command, so flags are read
from the running process. Only the standard library is used, to keep each check cheap.
"""

import os
import sys
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from itertools import pairwise
from pathlib import Path

TIMEOUT_SECONDS = 4
LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def proxy_arguments() -> list[str]:
    """The proxy need not be process 1: `docker run --init` puts another in front of it."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            words = os.fsdecode((process / "cmdline").read_bytes()).split("\0")
            is_proxy = any(Path(word).name in ("sse-chaos", "sse_chaos") for word in words[:3])
            if is_proxy and (process / "root").samefile("/"):
                return words
    return []


def setting(name: str, arguments: list[str]) -> str | None:
    """As the proxy reads it: the last flag, or else the variable."""
    value = os.environ.get("SSE_CHAOS_" + name.upper().replace("-", "_"))
    if value and "://" in value:  # the address that Kubernetes sets for a Service of this name
        value = None
    for word, following in pairwise(arguments):
        flag, joined, rest = word.partition("=")
        if flag == f"--{name}":
            value = rest if joined else following
    return value


def main() -> str | None:
    arguments = proxy_arguments()
    host = setting("host", arguments) or "127.0.0.1"
    host = LOOPBACK.get(host, host)
    port = setting("control-port", arguments) or setting("port", arguments) or "8080"
    try:
        connection = HTTPConnection(host, int(port), timeout=TIMEOUT_SECONDS)
        connection.request("GET", "/__chaos/health")
        status = connection.getresponse().status
    except (OSError, ValueError, HTTPException) as error:
        return f"no answer from {host}:{port}: {error}"
    return None if status == 200 else f"{host}:{port} answered {status}"


if __name__ == "__main__":
    sys.exit(main())
