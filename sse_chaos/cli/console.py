"""Shows log entries and warnings on stderr: a readable line on a terminal, JSON elsewhere.

A thread does the writing, since a pipe that nobody reads would otherwise stop every stream.
"""

import json
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Self

from sse_chaos.server.capture.recording.recorder import unsaved
from sse_chaos.server.capture.redaction import Redaction
from sse_chaos.server.scopes.log import Entry

_BACKLOG = 10_000  # past it, the oldest lines are skipped
_BATCH_SECONDS = 0.02
_BATCH_LINES = 50  # in one write, since each write hands the interpreter's lock back and forth
_EXIT_SECONDS = 0.3
_TYPE_WIDTH = 14


class Console(logging.Handler):
    def __init__(self, redact: Iterable[str] = ()) -> None:
        """Log entries come masked. `redact` has further secrets' names, for masking warnings."""
        super().__init__(logging.WARNING)
        self._redaction = Redaction(redact)
        self._pending: deque[dict[str, Any]] = deque(maxlen=_BACKLOG)
        self._render = _renderer()  # now, while there are descriptors to import with
        self._skipped = 0
        self.lost_output = False  # a recording or the log file could not be written
        self._work = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._write_all, daemon=True)

    def __enter__(self) -> Self:
        logging.getLogger().addHandler(self)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger().removeHandler(self)
        self._closing.set()
        self._work.set()
        self._thread.join(_EXIT_SECONDS)

    def add(self, scope_id: str, entry: Entry) -> None:
        self._queue({"scope": scope_id, **entry})

    def emit(self, record: logging.LogRecord) -> None:
        self.lost_output |= record.name == unsaved.name
        text = self._redaction.text(self.format(record))
        self._queue({"level": record.levelname.lower(), "event": text})

    def _queue(self, line: dict[str, Any]) -> None:
        self._skipped += len(self._pending) == _BACKLOG
        self._pending.append(line)
        if not self._work.is_set():
            self._work.set()

    def _write_all(self) -> None:
        while self._pending or not self._closing.is_set():
            self._work.wait()
            self._work.clear()
            while self._pending:
                if skipped := self._skipped:
                    self._skipped -= skipped
                    warning = {"level": "warning", "event": f"{skipped} lines were skipped"}
                    _write(self._render(warning))
                count = min(len(self._pending), _BATCH_LINES)
                _write("\n".join([self._render(self._pending.popleft()) for _ in range(count)]))
            self._closing.wait(_BATCH_SECONDS)


def _write(lines: str) -> None:
    data = lines.encode(errors="replace") + b"\n"
    with suppress(OSError):
        while data and sys.stderr is not None:  # None if it was closed from the start
            data = data[os.write(sys.stderr.fileno(), data) :]


def _renderer() -> Callable[[dict[str, Any]], str]:
    if sys.stderr is None or not sys.stderr.isatty():
        return json.dumps
    import structlog  # slow to import, and only a terminal needs it

    colors = "NO_COLOR" not in os.environ and sys.platform != "win32"
    readable = structlog.dev.ConsoleRenderer(_TYPE_WIDTH, colors=colors, sort_keys=False)
    return lambda line: readable(None, "", _for_people(line) if "detail" in line else line)


def _for_people(line: dict[str, Any]) -> dict[str, Any]:
    detail = dict(line["detail"])
    del detail["connectionId"]
    if data := detail.pop("data", None):
        detail["data"] = data[:40]
    values = {"rule": line["rule"], "scope": line["scope"], **detail}
    # A stream's text must not reach the terminal as control codes.
    shown = {
        key: ascii(value)[1:-1] if isinstance(value, str) and not value.isprintable() else value
        for key, value in values.items()
        if value is not None
    }
    return {"event": line["type"] + ("" if line["applied"] else " (no effect)"), **shown}
