"""Has the browser of node/chromium.mjs read a stream: `read_chromium.py BROWSER_URL URL`."""

import sys
from urllib.request import urlopen

with urlopen(f"{sys.argv[1]}?{sys.argv[2]}") as response:
    sys.stdout.buffer.write(response.read())
