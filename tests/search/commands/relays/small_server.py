"""A sound relay for openai-chat, with switches that each give it one fault or another shape.

`python small_server.py PORT [SWITCH...]`. It needs only the standard library, so it starts quickly.
"""

import asyncio
import codecs
import contextlib
import itertools
import json
import os
import sys
import zlib
from urllib.parse import urlsplit

ON = set(sys.argv[2:])
PROVIDER = urlsplit(os.environ["SSE_CHAOS_URL"])
ASK = json.dumps({"model": "m", "messages": [], "stream": "no-stream" not in ON}).encode()
SILENCE = 0.5 if "impatient" in ON else None

LOCK = asyncio.Lock()
CLIENTS = []
KEPT = {}  # each answer's events so far, and its task, by its number
NUMBERS = itertools.count()


class RefusedError(Exception):
    def __init__(self, status, headers):
        self.status, self.headers = status, headers


async def read_head(reader):
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().splitlines()
    return first.split(), dict(line.split(": ", 1) for line in lines if line)


async def body_of(reader, headers):
    if "transfer-encoding" in headers:
        while size := int(await reader.readline(), 16):
            yield (await reader.readexactly(size + 2))[:-2]
    elif "read-to-close" in ON:
        yield await reader.read()
    else:
        while data := await reader.read(65536):
            yield data


async def answer():
    """Yields None at the head, then each piece of text. Raises unless the provider finished."""
    reader, writer = await asyncio.open_connection(PROVIDER.hostname, PROVIDER.port)
    with contextlib.closing(writer):
        writer.write(
            b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%b" % (len(ASK), ASK)
        )
        (_, status, *_), headers = await read_head(reader)
        if status != "200":
            raise RefusedError(int(status), headers)
        yield None
        decoder, rest = codecs.getincrementaldecoder("utf-8")("replace"), ""
        body = body_of(reader, headers)
        while data := await asyncio.wait_for(anext(body, None), SILENCE):
            text = decoder.decode(data, final="decode-each-read" in ON)
            *lines, rest = (rest + text).split("\n")
            for data in (line[5:].strip() for line in lines if line.startswith("data:")):
                if data == "[DONE]":
                    return
                if "error" in (chunk := json.loads(data)) and "ignore-error" not in ON:
                    raise ValueError(chunk)
                for choice in chunk.get("choices", []):
                    if piece := choice["delta"].get("content"):
                        yield piece
        if "any-end-is-done" not in ON:
            raise EOFError


async def with_retries():
    for left in reversed(range(8 if "storm" in ON else 2)):
        try:
            async with contextlib.aclosing(answer()) as pieces:
                async for piece in pieces:
                    yield piece
            return
        except RefusedError as error:
            retried = {"storm": 503, "retry-at-once": 429, "retry-400": 400}
            if not left or error.status not in map(retried.get, ON):
                raise
        except (OSError, ValueError, EOFError):
            if not left or "retry-after-output" not in ON:
                raise


def spell(kind, text, event_id):
    """`kind` is text, done or error."""
    if "plain" in ON:
        return {"text": text, "done": "", "error": " [failed]"}[kind]
    if "letters" in ON and kind == "text":
        return "".join(f"data: {json.dumps({'letter': letter})}\n\n" for letter in text[:80])
    if "ndjson" in ON:
        return json.dumps({"text": text, "status": {"text": 1, "done": 0, "error": 2}[kind]}) + "\n"
    data = text if "raw-data" in ON else json.dumps({"text": text})
    return f"id: {event_id}\n" * ("ids" in ON) + f"event: {kind}\ndata: {data}\n\n"


class Client:
    def __init__(self, writer, headers):
        self.writer, self.started, self.held = writer, False, b""
        gzip = "gzip" in ON and "gzip" in headers.get("accept-encoding", "")
        self.packer = zlib.compressobj(wbits=31) if gzip else None

    def start(self, status=200, more=""):
        if not self.started:
            more += "Content-Encoding: gzip\r\n" * bool(self.packer)
            self.writer.write(
                f"HTTP/1.1 {status} X\r\nTransfer-Encoding: chunked\r\n{more}\r\n".encode()
            )
            self.started = True

    async def send(self, text, last=False):
        self.start()
        data = text.encode()
        if self.packer:
            data = self.packer.compress(data) + (self.packer.flush() if last else b"")
        self.held += data
        if self.held and (last or "hold" not in ON or len(self.held) > 4096):
            self.writer.write(b"%x\r\n%b\r\n" % (len(self.held), self.held))
            self.held = b""
        if last and "stay-open" not in ON:
            self.writer.write(b"0\r\n\r\n")
        if "no-drain" not in ON:
            await self.writer.drain()


async def relay(client, emit):
    whole = ""
    try:
        async with contextlib.aclosing(with_retries()) as pieces:
            async for piece in pieces:
                client.start()
                if piece:
                    whole = whole[-1000:] + piece
                    await emit("text", whole if "snapshots" in ON else piece)
    except RefusedError as error:
        if "ignore-status" in ON:
            await client.send("", last=True)
            return
        wait = f"Retry-After: {error.headers.get('retry-after', 1)}\r\n" * ("no-wait" not in ON)
        client.start(500 if "always-500" in ON else error.status, wait)
        await emit("error", "")
    except (OSError, ValueError, EOFError):
        if "crash" in ON:
            os._exit(3)
        for other in CLIENTS if "fail-all" in ON else []:
            other.writer.close()
        await (client.send("", last=True) if "end-quietly" in ON else emit("error", ""))
    else:
        await emit("done", whole * ("whole-at-end" in ON))


async def follow(client, number, sent):
    events = KEPT[number]
    while True:
        while len(events) <= sent:
            await asyncio.sleep(0.01)
        kind, text = events[sent]
        sent += 1
        await client.send(spell(kind, text, f"{number}-{sent}"), last=kind != "text")
        if kind != "text":
            return


async def respond(client, headers):
    async def emit(kind, text):
        to = CLIENTS[-1] if "one-client" in ON else client
        await to.send(spell(kind, text, next(NUMBERS)), last=kind != "text")

    async def keep(kind, text):
        KEPT[number].append((kind, text))

    if "keep" in ON:
        number, sent = map(int, headers.get("last-event-id", f"{next(NUMBERS)}-0").split("-"))
        if number not in KEPT:
            KEPT[number] = []
            client.task = asyncio.create_task(relay(client, keep))
        await follow(client, number, len(KEPT[number]) if "resume-live" in ON else sent)
    else:
        async with LOCK if "lock" in ON else contextlib.nullcontext():
            await relay(client, emit)


async def beat(client):
    while "heartbeat" in ON:
        await asyncio.sleep(0.2)
        if client.started:
            await client.send("event: ping\ndata: {}\n\n")


async def serve(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
        (method, *_), headers = await read_head(reader)
        await reader.readexactly(int(headers.get("content-length", 0)))
        client = Client(writer, headers)
        if "canned" in ON or ("get-only" in ON and method != "get"):
            client.start(200 if "canned" in ON else 405)
            print("answered by itself", flush=True)
            await client.send("no", last=True)
            return
        CLIENTS.append(client)
        work, heartbeat = (asyncio.create_task(w) for w in (respond(client, headers), beat(client)))
        with contextlib.suppress(OSError):
            await reader.read()
        heartbeat.cancel()
        if "deaf" in ON or ("deaf-before-head" in ON and not client.started):
            await work
        work.cancel()


async def main():
    async with await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[1])) as server:
        await server.serve_forever()


asyncio.run(main())
