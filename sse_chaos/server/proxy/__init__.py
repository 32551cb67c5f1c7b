"""One request's way through the proxy. Start at `handler.py`."""
