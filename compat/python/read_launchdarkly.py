import sys

from ld_eventsource import SSEClient

with SSEClient(sys.argv[1]) as client:
    for event in client.events:
        print(event.data)
