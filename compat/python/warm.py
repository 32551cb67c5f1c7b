"""Runs an adapter many times for the cost of one import: `warm.py SOCKET ADAPTER`.

Some libraries take seconds to import, and a check starts its client over a hundred times. This
imports the adapter's modules and then forks for each `run_warm.py` that connects, which hands over
its arguments, stdout and stderr. It stops when stdin closes.
"""

import ast
import gc
import importlib
import os
import runpy
import select
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

address, adapter = sys.argv[1:]
late_imports = Path(f"{address}.modules")  # those that the first run makes only once it is running


def end_with(caller):
    caller.recv(1)
    os._exit(1)


def run(caller):
    words, outputs, _, _ = socket.recv_fds(caller, 1 << 16, 2)
    for number, output in enumerate(outputs, start=1):
        os.dup2(output, number)
    threading.Thread(target=end_with, args=[caller], daemon=True).start()
    sys.argv, known, code = [adapter, *words.decode().split("\0")], set(sys.modules), 0
    try:
        runpy.run_path(adapter, run_name="__main__")
    except BaseException:
        traceback.print_exc()
        code = 1
    if not late_imports.exists():
        late_imports.write_text("\n".join(name for name in [*sys.modules] if name not in known))
    sys.stdout.flush()
    sys.stderr.flush()
    caller.send(bytes([code]))


tree = ast.parse(Path(adapter).read_bytes())
tree.body = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
exec(compile(tree, adapter, "exec"), {})
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
server = socket.create_server(address, family=socket.AF_UNIX)
print("ready", flush=True)
imported = False
while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:
    if not imported and (imported := late_imports.exists()):
        for name in late_imports.read_text().split():
            with suppress(ImportError):
                importlib.import_module(name)
    gc.freeze()
    with server.accept()[0] as caller:
        if os.fork() == 0:
            try:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                run(caller)
            finally:
                os._exit(0)
