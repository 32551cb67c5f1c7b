"""The code under test: a client that resumes a broken answer and refuses an incomplete one."""

import json

import httpx


class IncompleteAnswer(Exception):
    pass


def ask(base_url, prompt, attempts=3):
    tokens = []
    for _ in range(attempts):
        headers = {"Last-Event-ID": str(len(tokens))} if tokens else {}
        url = f"{base_url}/chat/stream"
        try:
            with httpx.stream("POST", url, json={"prompt": prompt}, headers=headers) as response:
                for event in read_events(response.raise_for_status()):
                    if int(event.get("id", 0)) != len(tokens) + 1:
                        break  # a gap or an error: ask again from the last good token
                    if event["event"] == "done":
                        return "".join(tokens)
                    tokens.append(json.loads(event["data"])["text"])
        except httpx.TransportError:
            continue
    raise IncompleteAnswer("".join(tokens))


def read_events(response):
    fields = {}
    for line in response.iter_lines():
        if line:
            name, _, value = line.partition(":")
            fields[name] = value.removeprefix(" ")
        elif "data" in fields:
            yield fields
            fields = {}
