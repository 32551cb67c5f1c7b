"""Appends every log entry to a file, as a line of JSON."""

import logging
from contextlib import suppress
from pathlib import Path

from sse_chaos.server.scopes.log import Entry
from sse_chaos.server.settings import SetupError

logger = logging.getLogger("sse_chaos")


class LogFile:
    def __init__(self, path: Path) -> None:
        import structlog  # slow to import, and most runs have no log file

        try:
            self._file = path.open("ab", buffering=0)
        except OSError as error:
            raise SetupError(f"cannot open --log-file {path}: {error.strerror}") from None
        self._path = path
        self._warned = False
        self._log = structlog.BoundLogger(self, [structlog.processors.JSONRenderer()], {})

    def add(self, scope_id: str, entry: Entry) -> None:
        self._log.info(scope=scope_id, **entry)

    def info(self, line: str) -> None:
        """structlog's way out. A full disk costs whole lines and one warning, and nothing else."""
        data = line.encode() + b"\n"
        written = 0
        try:
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError as error:
            if written:
                with suppress(OSError):
                    self._file.truncate(self._file.tell() - written)
            if not self._warned:
                logger.warning("cannot write to %s: %s; streams go on", self._path, error.strerror)
            self._warned = True

    def close(self) -> None:
        self._file.close()
