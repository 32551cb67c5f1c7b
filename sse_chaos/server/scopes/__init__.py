"""Each test's share of the proxy: its profile, log and audit, and the tags that name it."""
