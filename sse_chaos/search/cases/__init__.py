"""What a search tries: places in learnt streams, and the catalogue."""
