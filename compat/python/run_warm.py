"""Has warm.py run its adapter once: `run_warm.py SOCKET ARGUMENT...`."""

import socket
import sys

with socket.socket(socket.AF_UNIX) as host:
    host.connect(sys.argv[1])
    socket.send_fds(host, ["\0".join(sys.argv[2:]).encode()], [1, 2])
    [code] = host.recv(1)
sys.exit(code)
