"""`check`: plays legal and broken streams to a client, and hands back the smallest that fail."""
