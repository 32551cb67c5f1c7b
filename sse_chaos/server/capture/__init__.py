"""What is kept of a request: its head, its bytes, its timeline and its recording."""
