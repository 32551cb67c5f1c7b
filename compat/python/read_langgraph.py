import sys

from langgraph_sdk import get_sync_client

client = get_sync_client(url=sys.argv[1], api_key=None, timeout=10)
for part in client.runs.stream("thread-1", "agent", input={}, stream_mode="messages-tuple"):
    if part.event == "error":
        raise RuntimeError(part.data)
    if part.event == "messages":
        print(part.data[0]["content"], end="")
