import sys

import requests
from sseclient import SSEClient

for event in SSEClient(requests.get(sys.argv[1], stream=True)).events():
    print(event.data)
