"""A profile's rules at work in one scope: which of them act on a request or an event."""
