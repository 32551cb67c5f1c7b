import sys

import httpx
from httpx_sse import connect_sse

with httpx.Client(timeout=10) as client, connect_sse(client, "GET", sys.argv[1]) as source:
    for event in source.iter_sse():
        print(event.data)
