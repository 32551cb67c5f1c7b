import json
import sys

from ld_eventsource import SSEClient
from ld_eventsource.config import ConnectStrategy

with SSEClient(
    ConnectStrategy.http(sys.argv[1], urllib3_request_options={"timeout": 10})
) as client:
    for event in client.events:
        print(json.dumps(event.data))
