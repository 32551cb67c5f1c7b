"""Sockets and protocols. No other folder of the server sees aiohttp, httptools or h2."""
