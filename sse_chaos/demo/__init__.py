"""A small chat app with a streamed answer, to try faults on."""
