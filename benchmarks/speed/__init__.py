"""sse-chaos beside nginx and mitmproxy, on loopback. docs/performance.md explains the method."""
