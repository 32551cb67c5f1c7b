"""Appends every log entry to a file, as a line of JSON."""

import asyncio
import errno
import json
import logging
import os
import select
import time
from contextlib import suppress
from pathlib import Path

from sse_chaos.server.capture.recording.recorder import unsaved
from sse_chaos.server.scopes.log import Entry
from sse_chaos.server.settings import SetupError

logger = logging.getLogger("sse_chaos")

MAX_BACKLOG = 8 << 20
_EXIT_SECONDS = 0.3
_LINE_START = b'{"scope"'
_OWN_SUFFIXES = (".har", ".yaml", ".yml", ".json", ".sse", ".ndjson", ".eventstream")


def _would_spoil(path: Path) -> bool:
    """True for a profile or a recording, which would no longer load with log lines at its end."""
    if path.suffix.lower() not in _OWN_SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_LINE_START)) not in (b"", _LINE_START)


def _without_waiting(path: str, flags: int) -> int:
    flags |= getattr(os, "O_NONBLOCK", 0)
    try:
        return os.open(path, flags, 0o666)
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise
        # A named pipe has no reader yet. Being one keeps the lines for whoever comes.
        return os.open(path, flags & ~os.O_WRONLY | os.O_RDWR)


class LogFile:
    """Never waits for the file. Trouble with it costs whole lines and one warning.

    A regular file gets each line at once. What a pipe cannot take yet is kept, up to a limit.
    """

    def __init__(self, path: Path) -> None:
        try:
            if _would_spoil(path):
                raise SetupError(f"cannot open --log-file {path}: it exists, and is not a log")
            self._file = open(path, "ab", buffering=0, opener=_without_waiting)  # noqa: SIM115
        except OSError as error:
            raise SetupError(f"cannot open --log-file {path}: {error.strerror}") from None
        self._path = path
        self._warned = False
        self._backlog = bytearray()
        self._watching = False

    def add(self, scope_id: str, entry: Entry) -> None:
        if len(self._backlog) >= MAX_BACKLOG:
            self._warn("nobody is reading it, so lines are skipped")
            return
        self._backlog += json.dumps({"scope": scope_id, **entry}).encode() + b"\n"
        if not self._watching:
            self._flush()

    def close(self) -> None:
        """Gives a slow reader a moment for the last lines."""
        end = time.monotonic() + _EXIT_SECONDS
        while self._backlog and (left := end - time.monotonic()) > 0:
            select.select([], [self._file], [], left)
            self._flush()
        self._watch(False)
        self._file.close()

    def _flush(self) -> None:
        written = 0
        try:
            while self._backlog and (size := self._file.write(self._backlog)):
                written += size
                del self._backlog[:size]
        except OSError as error:
            self._backlog.clear()
            if written:
                with suppress(OSError):
                    self._file.truncate(self._file.tell() - written)
            # A reader that has left, as `head` does, wanted no more.
            self._warn(error.strerror, logger if error.errno == errno.EPIPE else unsaved)
        self._watch(bool(self._backlog))

    def _watch(self, wanted: bool) -> None:
        if wanted and not self._watching:
            asyncio.get_running_loop().add_writer(self._file.fileno(), self._flush)
        elif self._watching and not wanted:
            asyncio.get_running_loop().remove_writer(self._file.fileno())
        self._watching = wanted

    def _warn(self, why: str | None, to: logging.Logger = logger) -> None:
        if not self._warned:
            to.warning("cannot write to %s: %s; streams go on", self._path, why)
        self._warned = True
