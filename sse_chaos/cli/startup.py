"""Makes a command's imports cheap, since every test run waits for the proxy to start."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_CERTIFICATES = "SSL_CERT_FILE"


@contextmanager
def importing_quickly() -> Iterator[None]:
    """Leaves out two things that together took a quarter of the time to start.

    aiohttp reads the system's certificates twice as it is imported; the proxy reads them itself, if
    an upstream needs them. And imports make no garbage, so the collector skips what they make, now
    and in every later collection, whose pauses are then shorter too.
    """
    certificates = os.environ.get(_CERTIFICATES)
    os.environ[_CERTIFICATES] = os.devnull
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        if certificates is None:
            del os.environ[_CERTIFICATES]
        else:
            os.environ[_CERTIFICATES] = certificates
