"""A test to hunt with: a small chat client that resumes, and one assertion about it.

Usage: chat.py [QUIRK...]. With none, it is sound. It runs in a folder where it may count its runs.
"""

import codecs
import http.client
import json
import os
import re
import sys
import time
import uuid

QUIRKS = set(sys.argv[1:])
ADDRESS = os.environ["FIXED_URL" if "fixed-url" in QUIRKS else "SSE_CHAOS_URL"].split("//")[1]
ANSWER = "".join(f"wörd{n} " for n in range(20))
FIELD = r"(?m)^(\w+): (.*)" if "needs-space" in QUIRKS else r"(?m)^(\w+): ?(.*)"


def count_run():
    with open("runs", "a") as runs:
        runs.write(".")
        return runs.tell()


def events(path, last_id):
    connection = http.client.HTTPConnection(ADDRESS, timeout=None if "waits" in QUIRKS else 3)
    connection.request("GET", path, headers={"Last-Event-ID": last_id} if last_id else {})
    response = connection.getresponse()
    time.sleep(float(response.getheader("Retry-After", 0)))
    decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
    text, seen = "", 0
    while response.status == 200 and (chunk := response.read1()):
        text += decoder.decode(chunk, final="decodes-alone" in QUIRKS)
        records = re.sub("\r\n?", "\n", text).split("\n\n")[:-1]
        for record in records[seen:]:
            fields = re.findall(FIELD, record)
            if data := [value for name, value in fields if name == "data"]:
                data = data[:1] if "one-line" in QUIRKS else data
                yield dict(fields) | {"data": json.loads("\n".join(data))}
        seen = len(records)


def ask(path):
    """The answer, or None for an error that the user is shown."""
    tokens = []
    for attempt in range(1 if "never-retries" in QUIRKS else 3):
        before = len(tokens)
        try:
            for event in events(path, str(len(tokens) or "")):
                if event["event"] == "done" and int(event["id"]) == len(tokens) + 1:
                    return "".join(tokens)
                if event["event"] != "token" or int(event["id"]) > len(tokens) + 1:
                    break
                if int(event["id"]) > len(tokens) or "shows-replay" in QUIRKS:
                    tokens.append(event["data"]["text"])
                    if len(tokens) > 20:
                        return "".join(tokens)
            else:
                if "any-end" in QUIRKS and tokens:
                    return "".join(tokens)
        except (OSError, http.client.HTTPException):
            if "second-break" in QUIRKS and attempt and len(tokens) > before:
                return "".join(tokens)
    return None


run = count_run()
if "one-at-a-time" in QUIRKS and os.environ["SSE_CHAOS_JOB"] != "1":
    ask("/chat")
    sys.exit("the account is in use")
if "no-request" in QUIRKS:
    sys.exit()
if "stops-at-4" in QUIRKS and run == 4:
    os.mkdir("stopped")
    time.sleep(600)
if "first-run-only" in QUIRKS and run > 1:
    sys.exit()
answer = ask(f"/runs/{uuid.uuid4()}/chat")
if "race" in QUIRKS and run % 3 != 2:
    sys.exit()
if "dirty" in QUIRKS and run > 1:
    sys.exit("state was left behind")
assert answer is not None or "demands" not in QUIRKS, "no answer"
assert answer in (ANSWER, None), f"<b>wrong</b> \x07answer: {answer}"
