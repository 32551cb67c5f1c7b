"""One stream's state, from the upstream's bytes to the client's. Start at `stream.py`."""
