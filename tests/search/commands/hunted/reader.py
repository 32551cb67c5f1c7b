"""A test to hunt with: it reads the numbered events of /numbers, and fails as `mode` says.

Usage: reader.py MODE [--scope]. It runs in a folder where it may count its runs.
"""

import json
import os
import re
import sys
import threading
import urllib.request
import uuid
from pathlib import Path

CONTROL = os.environ["SSE_CHAOS_CONTROL_URL"] + "/__chaos"
SCOPE = uuid.uuid4().hex if "--scope" in sys.argv else "default"
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def control(method, path, body=None):
    data = None if body is None else json.dumps(body).encode()
    headers = {"Authorization": f"Bearer {os.environ.get('SSE_CHAOS_TOKEN')}"}
    request = urllib.request.Request(f"{CONTROL}{path}?scope={SCOPE}", data, headers, method=method)
    return json.load(OPENER.open(request))


def missing():
    url = f"{os.environ['SSE_CHAOS_URL']}/__chaos/s/{SCOPE}/numbers"
    numbers = re.findall(rb"data: (\d+)", OPENER.open(url).read())
    return set(range(1, 101)) - set(map(int, numbers))


def count_run():
    with Path("runs").open("a") as runs:
        runs.write(".")
        return runs.tell()


def fails(mode, run):
    lost = missing()
    match mode:
        case "pair":
            return {17, 62} <= lost
        case "second-attempt":
            return 17 in missing()
        case "second-profile":
            control("PUT", "/profile", {})
            return 17 in missing()
        case "race":
            return {17, 62} <= lost and run % 3 == 2
        case "flaky":
            return run % 2
        case "once":
            return run == 2
        case "from-now-on":
            return run > 1
        case "two-in-three":
            return 17 in lost and run % 3 != 2
        case "two-bugs" if 17 in lost:
            sys.exit("both are missing" if 62 in lost else "the first is missing")
        case "own-seed":
            return 17 in lost and os.environ.get("SSE_CHAOS_SEED") == "41"
        case "unless-frozen":
            return any(
                rule["name"] == "hunt:drop-1" for rule in control("GET", "/profile")["rules"]
            )
        case "hangs" if 17 in lost:
            threading.Event().wait()
        case "hangs-while-shrinking":
            if run == 6:
                Path("pid.part").write_text(str(os.getpid()))
                Path("pid.part").rename("pid")
                threading.Event().wait()
            return len(lost) > 1
    return mode == "always"


if SCOPE != "default":
    control("PUT", "/profile", {})
failed = fails(sys.argv[1], count_run())
control("POST", "/reset")
sys.exit("\x1b[31mnumbers are \x07missing" if failed else 0)
