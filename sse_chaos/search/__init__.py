"""Finding bugs: `check` for a client, `hunt` for a test, and what the two share."""
