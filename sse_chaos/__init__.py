"""A seeded reverse proxy that breaks Server-Sent Events streams on purpose, for tests."""

__version__ = "0.1.0"
