"""Saves upstream streams, each as its bytes and a profile that plays them back at their pace.

Both files only ever grow, by unbuffered writes, so a recording cut short by a crash still plays.
"""

import itertools
import json
import logging
import re
import time
from contextlib import ExitStack, aclosing
from pathlib import Path
from typing import BinaryIO

from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.values import MAX_MS
from sse_chaos.server.settings import SetupError
from sse_chaos.server.transport.source import BrokenSourceError, Chunks

logger = logging.getLogger("sse_chaos")

_SUFFIXES: dict[FramingName, str] = {"sse": ".sse", "ndjson": ".ndjson", "json-array": ".json"}


class Recorder:
    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            taken = [int(m[0]) for p in folder.iterdir() if (m := re.match(r"[0-9]+(?=-)", p.name))]
        except OSError as error:
            raise SetupError(f"cannot record in {folder}: {error.strerror}") from None
        self._folder = folder
        self._numbers = itertools.count(max(taken, default=0) + 1)
        self._warned = False

    async def recorded(
        self, chunks: Chunks, request: Request, framing: FramingName, status: int, content_type: str
    ) -> Chunks:
        """Passes the chunks on. If the disk fails, the recording stops and the stream does not."""
        framer = FRAMERS[framing]()
        last = time.monotonic()
        with ExitStack() as stack:
            files = self._open(stack, request, framing, status, content_type)
            try:
                async with aclosing(chunks):
                    async for data in chunks:
                        now, waits = time.monotonic(), ""
                        for record in framer.feed(data):
                            if record.name is not None:
                                waits += f"      - {min(round((now - last) * 1000), MAX_MS)}\n"
                                last = now
                        files = self._append(files, data, waits)
                        yield data
            except BrokenSourceError:
                self._append(files, b"", "    end: abort\n")
                raise

    def _open(
        self, stack: ExitStack, request: Request, framing: FramingName, status: int, media: str
    ) -> tuple[BinaryIO, BinaryIO] | None:
        slug = re.sub(r"[^A-Za-z0-9]+", "-", request.path).strip("-")[:60] or "root"
        try:
            while True:
                path = self._folder / f"{next(self._numbers):04}-{slug}{_SUFFIXES[framing]}"
                try:
                    stream = stack.enter_context(path.open("xb", buffering=0))
                    break
                except FileExistsError:
                    continue  # another proxy records here too
            profile = stack.enter_context(path.with_suffix(".yaml").open("xb", buffering=0))
        except OSError as error:
            self._warn(error)
            return None
        keys = {
            "urlPattern": request.path + "$",
            "method": request.method,
            "status": status,
            "contentType": media.encode("ascii", "ignore").decode(),
            "file": path.name,
        }
        lines = [f"{key}: {json.dumps(value)}" for key, value in keys.items()] + ["waitsMs:\n"]
        return self._append((stream, profile), b"", "fixtures:\n  - " + "\n    ".join(lines))

    def _append(
        self, files: tuple[BinaryIO, BinaryIO] | None, data: bytes, profile: str
    ) -> tuple[BinaryIO, BinaryIO] | None:
        try:
            for file, rest in zip(files or (), (data, profile.encode()), strict=False):
                while rest:
                    rest = rest[file.write(rest) :]
        except OSError as error:
            self._warn(error)
            return None
        return files

    def _warn(self, error: OSError) -> None:
        if not self._warned:
            logger.warning("cannot record in %s: %s", self._folder, error.strerror)
        self._warned = True
