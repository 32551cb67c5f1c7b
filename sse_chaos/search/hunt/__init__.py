"""`hunt`: runs a user's test under faults, and shrinks a failure to its cause."""
