"""What stands behind pytest's `chaos` fixture. Imported only once a test asks for it."""
