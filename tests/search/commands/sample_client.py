"""A small client that follows the standard, unless bugs are named: `sample_client.py URL [BUG]...`

It starts fast, and reads the socket as the bytes come, so cuts that it is slow for run together.
"""

import codecs
import json
import re
import socket
import sys
import time

url, *bugs = sys.argv[1:]
openai = "openai" in bugs


def reads(last_id):
    """The body, as much at a time as has arrived."""
    host, port, path = re.fullmatch(r"http://([^:]+):(\d+)(.*)", url).groups()
    connection = socket.socket()
    connection.connect((host.encode(), int(port)))
    resume = f"Last-Event-ID: {last_id}\r\n" if last_id else ""
    connection.sendall(f"GET {path}/any/path HTTP/1.1\r\nHost: {host}\r\n{resume}\r\n".encode())
    if "slow-start" in bugs:
        time.sleep(1.2)
    pending, in_body = b"", False
    while data := connection.recv(1 << 20):
        pending += data
        if not in_body and b"\r\n\r\n" in pending:
            head, _, pending = pending.partition(b"\r\n\r\n")
            in_body = True
            if b" 204 " in head:
                sys.exit()
        body, ended = b"", False
        while in_body and (size := re.match(rb"([0-9a-f]+)\r\n", pending)):
            end = size.end() + int(size[1], 16)
            if len(pending) < end + 2:
                break
            body, pending = body + pending[size.end() : end], pending[end + 2 :]
            ended = size[1] == b"0"
        yield body
        if ended:
            return
        if "slow-reads" in bugs:
            time.sleep(0.15)
    raise ConnectionError("the body is incomplete")


def lines(last_id):
    decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
    rest, after_cr = "", False
    for data in reads(last_id):
        text = decoder.decode(data, final="decode-each-read" in bugs)
        if text:
            skip, after_cr = after_cr and text[0] == "\n", text[-1] == "\r"
            *whole, rest = re.split(r"\r\n|\r|\n", rest + text[skip and "crlf" not in bugs :])
            yield from whole
        if "no-buffer" in bugs and rest:
            yield rest
            rest = ""
    if "flush" in bugs and rest:
        yield rest


def events(last_id):
    data, event_id = [], last_id
    for line in lines(last_id):
        name, _, value = line.partition(":")
        if name == "data":
            data.append(value.removeprefix(" "))
        elif name == "id":
            event_id = value.strip()
        elif not line and (data or "empty-events" in bugs):
            yield event_id, "\n".join(data)
            data = []
    if "flush" in bugs and data:
        yield event_id, "\n".join(data)


def show(data):
    """Whether it was the terminal event."""
    if not openai:
        sys.stdout.buffer.write(data.encode() + b"\n")
    elif data != "[DONE]":
        delta = json.loads(data)["choices"][0]["delta"]
        sys.stdout.buffer.write(delta.get("content", "").encode())
    return data == "[DONE]"


last_id, done = None, False
while True:
    try:
        for last_id, data in events(last_id):  # noqa: B007, B020
            done = show(data)
    except ConnectionError:
        if "hang" in bugs:
            time.sleep(600)
        if "swallow" not in bugs and "resume" not in bugs:
            raise
    if "resume" not in bugs:
        sys.exit(
            "no [DONE]"
            if (openai or "needs-done" in bugs) and not done and "any-end" not in bugs
            else 0
        )
