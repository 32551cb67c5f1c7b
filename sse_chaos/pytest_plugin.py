"""The `chaos` fixture for pytest."""
