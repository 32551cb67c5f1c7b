"""A sound client, in the test's own process, and a switch for each bug that a case looks for."""

import asyncio
import codecs
import json
import re
import time
from dataclasses import dataclass

import aiohttp

from sse_chaos.search.observations import Outcome
from sse_chaos.search.subjects.client import Client

# A bug of the kind "what is held is lost if a chunk ends here", by the text before and after.
LOSES_AT = {
    "loses-in-value": (r"data: ?[^\r\n]+\Z", r"[^\r\n]"),
    "loses-in-field": (r"(?m)^da\Z", "ta:"),
    "loses-at-line-end": (r"[^\r\n]\Z", r"[\r\n]"),
    "loses-between-lines": (r"[^\r\n][\r\n]\Z", r"[^\r\n]"),
    "loses-at-blank-line": (r"[^\r\n](\r\n|\r|\n)\Z", r"\r|(?<!\r)\n"),
    "loses-after-backslash": (r"\\\Z", ""),
}
ENDINGS = {
    "lf-only": r"\n",
    "no-lone-cr": r"\r?\n",
    "unicode-lines": "\r\n|[\r\n\u2028\u2029]",
    "nel-ends-line": "\r\n|[\r\n\x85]",
}
CAPS = {"cap-64k": 1 << 16, "cap-1m": 1 << 20, "cap-1k": 1 << 10}


class Parser:
    """From chunks to events, as the standard says."""

    def __init__(self, bug, charset, last_id):
        self.bug, self.last_id, self.id = bug, last_id, last_id
        encoding = "utf-8" if bug in ("keeps-bom", "bom-in-one-chunk") else "utf-8-sig"
        encoding = "latin-1" if bug == "latin-1" and not charset else encoding
        self.decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
        self.seen, self.rest, self.data = "", "", []
        self.ending = ENDINGS.get(bug, r"\r\n|\r|\n")

    def feed(self, chunk):
        bug = self.bug
        if bug == "bom-in-one-chunk":
            chunk = chunk.removeprefix(codecs.BOM_UTF8)
        text = self.decoder.decode(chunk, final=bug == "decodes-each-chunk")
        if bug == "holds-one-byte" and len(self.decoder.getstate()[0]) > 1:
            text += self.decoder.decode(b"", final=True)
        text = text.removeprefix("\ufeff") if bug == "bom-in-each-chunk" else text
        text = text.replace("\ufeff", "") if bug == "bom-anywhere" else text
        if not text:
            return []
        before, self.seen = self.seen[-200:], self.seen[-200:] + text
        left, right = LOSES_AT.get(bug, ("(?!)", ""))
        if re.search(left, before) and re.compile(right).match(before + text, len(before)):
            self.rest, self.data = "", []
        if bug == "space-in-same-chunk" and re.search(r"data:\Z", before):
            text = " " + text
        if bug == "skips-after-colon" and re.search(r"data:\Z", before):
            text = text[1:]
        if bug == "holds-one-chunk" and "\n" not in text:
            self.rest = ""
        if before.endswith("\r") and text[0] == "\n" and bug not in ("lone-lf", *ENDINGS):
            text = text[1:]
            self.data[-1:] = [d + "\r" * (bug == "crlf-in-one-chunk") for d in self.data[-1:]]
        if bug == "first-ending-only" and not before:
            self.ending = re.search(self.ending, text)[0]
        *lines, self.rest = re.split(self.ending, self.rest + text)
        if max(map(len, [*lines, self.rest])) > CAPS.get(bug, 1 << 30):
            raise ValueError("the line is too long")
        events = [event for line in lines for event in self.line(line)]
        if bug == "chunk-is-a-record" and re.fullmatch(r"id: .*\n", text):
            events.append("")
        return events[:1] if bug == "one-event-a-chunk" else events

    def line(self, line):
        bug = self.bug
        if not line:
            data, self.data, self.last_id = self.data, [], self.id
            if bug == "drops-empty-data" and data == [""]:
                return []
            data = data[-1:] if bug == "last-data-line" else data
            return ["\n".join(data)] if data or bug == "empty-events" else []
        name, colon, value = line.partition(":")
        value = value[1:] if bug == "needs-space" else value.removeprefix(" ")
        value = value.strip() if bug == "strips" else value
        value = value.replace("data: ", "") if bug == "removes-every-prefix" else value
        value = value.replace("\\n", "\n") if bug == "unescapes" else value
        name = name.lower() if bug == "any-case" else name
        name = "data" if bug == "data-prefix" and name.startswith("data") else name
        if bug == "finds-data-anywhere" and "data: " in line:
            name, value = "data", line.partition("data: ")[2]
        if (bug, name) in {("no-id", "id"), ("no-comment", "")}:
            raise ValueError(line)
        if bug == "no-unknown-field" and name not in ("", "data", "id", "event", "retry"):
            raise ValueError(line)
        if bug == "needs-colon" and not colon:
            raise ValueError(line)
        if name == "data" and (value or bug != "skips-empty-lines"):
            self.data.append(value)
        elif bug == "other-line-resets":
            self.data = [] if name == "" else self.data
        if name == "id":
            self.id = value
            self.last_id = value if bug == "early-id" else self.last_id
        elif name == "retry" and bug == "retry-is-int":
            int(value)
        return []

    def finish(self):
        if self.bug != "flushes":
            return []
        rest = self.rest + self.decoder.decode(b"", final=True)
        return [*(self.line(rest) if rest else []), *(self.line("") if self.data else [])]


class Reader:
    """One run: it asks, reads and prints, and with `resumes` asks again after a failure."""

    def __init__(self, client):
        self.bug, self.dialect, self.client = client.bug, client.dialect, client
        self.printed, self.calls, self.last_id, self.done = [], {}, None, False

    async def run(self, session, url):
        for tries_left in range(self.client.retries or 3 * self.client.resumes, -1, -1):
            try:
                await self.read(session, url)
                if self.dialect != "sse" and not self.done and self.bug != "any-end":
                    raise aiohttp.ClientPayloadError("no terminal event")
                if self.bug == "reopens":
                    await self.read(session, url)
                return
            except aiohttp.ClientError as error:
                if self.bug == "swallows" or (self.bug == "resumes-once" and tries_left < 3):
                    return
                if self.bug == "stops-at-status" and hasattr(error, "status"):
                    return
                if not tries_left:
                    raise
                if self.client.retries:
                    asked = self.bug != "no-retry-after" and error.headers.get("Retry-After")
                    await asyncio.sleep(float(asked or 0.2 * (self.bug != "no-wait")))

    async def read(self, session, url):
        if self.client.starts_again:
            self.last_id, self.printed[:] = None, []
        headers = {"Last-Event-ID": self.last_id} if self.last_id else {}
        call = {"jsonrpc": "2.0", "id": 2, "method": "tools/call"}
        async with session.post(url, headers=headers, json=call) as response:
            if response.status == 204:
                return
            if self.bug != "any-status":
                response.raise_for_status()
            streams = response.content_type == "text/event-stream"
            if not streams and self.bug != "any-type" and response.ok:
                raise ValueError("not a stream")
            kept = None if self.bug == "id-of-this-stream" else self.last_id
            parser = Parser(self.bug, response.charset, kept)
            try:
                await self.read_events(response, parser)
            finally:
                self.last_id = parser.last_id

    async def read_events(self, response, parser):
        loop, held, limit = asyncio.get_running_loop(), b"", self.client.idle_seconds
        async with asyncio.timeout(limit) as idle:
            async for data, whole in response.content.iter_chunks():
                held += data
                if whole:  # so the proxy's cuts are met, however busy the machine is
                    if self.client.seconds_a_chunk:
                        await asyncio.sleep(self.client.seconds_a_chunk)
                    events, held = parser.feed(held), b""
                    for event in events:
                        self.show(event)
                    if limit and (events or self.bug == "heartbeats-count"):
                        idle.reschedule(loop.time() + limit)
        for event in parser.feed(held) + parser.finish():
            self.show(event)

    def show(self, data):
        if self.dialect == "sse":
            self.printed.append((json.dumps(data) if self.client.quotes else data) + "\n")
        elif data == "[DONE]":
            self.done = True
        elif "error" in (message := json.loads(data)):
            if self.bug != "ignores-errors":
                raise ValueError(message["error"])
        elif self.dialect == "mcp":
            self.done = message.get("id") == 2
            self.printed += [part["text"] for part in message.get("result", {}).get("content", [])]
        else:
            self.show_choice(message["choices"][0])

    def show_choice(self, choice):
        self.printed.append(choice["delta"].get("content", ""))
        for call in choice["delta"].get("tool_calls", []):
            index, function = 0 if self.bug == "one-call" else call["index"], call["function"]
            known = self.calls.setdefault(index, [function.get("name"), ""])
            known[1] += function["arguments"]
        if choice["finish_reason"] == "tool_calls" or (
            choice["finish_reason"] and self.bug == "any-finish"
        ):
            self.print_calls()

    def print_calls(self):
        if self.bug == "no-calls":
            return
        for name, arguments in self.calls.values():
            mended = arguments if arguments.endswith("}") else f'{arguments}"}}'
            self.printed.append(f"{name} {mended if arguments else '{}'}\n")
        self.calls = {}


@dataclass(frozen=True)
class SmallClient(Client):
    bug: str | None = None
    dialect: str = "sse"
    resumes: bool = False
    retries: int = 0  # after an error status, with a wait
    starts_again: bool = False
    quotes: bool = False
    idle_seconds: float | None = None
    seconds_a_chunk: float = 0

    async def run(self, url, give_up):
        reader, started = Reader(self), time.monotonic()
        async with aiohttp.ClientSession() as session:
            tasks = reading, _ = [*map(asyncio.create_task, (reader.run(session, url), give_up()))]
            try:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                error = reading.done() and reading.exception()
                exit_code = int(bool(error)) if reading.done() else None
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
        if self.bug == "mends-calls":
            reader.print_calls()
        stderr = f"{type(error).__name__}: {error}" if error else ""
        output = "".join(reader.printed).encode()
        return Outcome(exit_code, output, stderr.encode(), time.monotonic() - started)
