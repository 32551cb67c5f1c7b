"""Plants marked secrets in every part of requests and responses, and searches every output."""

import asyncio
import base64
import gzip
import json
import random
import re
from urllib.parse import quote, urlencode

import pytest
import yaml
from click.testing import CliRunner

from sse_chaos.cli.apply import apply
from sse_chaos.cli.validate import validate
from tests.support.upstream import LAST_CHUNK, chunk, head, whole

MARK = "Zq7x"  # every secret is made of this, so that any seven characters of one are found
FAULTS = [
    {"fault": "delay", "delayMs": 1},
    {"fault": "split", "size": 9, "gapMs": 0},
    {"fault": "corrupt", "strategy": "truncate"},
    {"fault": "truncate", "onNth": 4},
    {"fault": "reframe", "multiline": True},
    {"fault": "duplicate"},
]


class Planter:
    """Makes texts with a secret in them, in a random spelling and at a random place."""

    def __init__(self, seed, *own_names):
        self.names = ["password", "api_key", "accessToken", "token", *own_names]
        self.random = random.Random(seed)

    def secret(self):
        return MARK * self.random.randint(5, 12)

    def key(self):
        secret = self.secret()
        jwt = f"eyJ{secret}.eyJ{secret}.{secret}"
        return self.random.choice([f"sk-{secret}", f"ghp_{secret}", f"AIzaSy{secret}", jwt])

    def json(self):
        name = self.random.choice(self.names)
        inner = self.random.choice([{name: self.secret()}, {"note": f"use {self.key()} here"}])
        text = json.dumps(inner)
        nested = self.random.choice([inner, text, json.dumps([text]), f"/a?b={quote(text)}"])
        # The padding puts the end of the log's excerpt before, inside or after the secret.
        return json.dumps({"pad": "." * self.random.randint(100, 190), "in": nested})

    def target(self):
        query = {"t": self.key(), "pw": self.secret(), "state": self.json()}
        return f"/keys/{self.key()}/chat?{urlencode(query)}"

    def headers(self):
        return {
            "Authorization": f"Bearer {self.secret()}",
            "Cookie": f"a={self.secret()}",
            "X-Context": self.json(),
            "Referer": f"https://me:{self.secret()}@app.test{self.target()}",
        }

    def bodies(self):
        part = f'Content-Disposition: form-data; name="password"\r\n\r\n{self.secret()}'
        form = urlencode({"code": self.secret(), "payload": self.json()})
        yield {"Content-Type": "application/json"}, self.json().encode()
        yield {"Content-Type": "application/x-www-form-urlencoded"}, form.encode()
        yield (
            {"Content-Type": "multipart/form-data; boundary=b"},
            f"--b\r\n{part}\r\n--b--".encode(),
        )
        yield {"Content-Encoding": "gzip"}, gzip.compress(self.json().encode(), 0)

    def stream(self):
        events = [f"id: {self.key()}\ndata: {self.json()}\n\n" for _ in range(4)]
        data = "".join(
            [f": {self.key()}\n\n", *events, f"event: {self.key()}\ndata: 1\n\n"]
        ).encode()
        lines = [f"{name}: {value}" for name, value in self.headers().items()]
        size = self.random.randint(20, 60)
        chunks = [chunk(data[start : start + size]) for start in range(0, len(data), size)]

        async def reply(visit):
            await visit.body()
            visit.write(head("text/event-stream", *lines, f"Location: {self.target()}"))
            for piece in (*chunks, LAST_CHUNK):
                visit.write(piece)
                await asyncio.sleep(0)

        return data, reply

    def profile(self):
        selectors = {"hasHeaders": self.headers(), "urlPattern": self.target()}
        rules = [
            self.random.choice(FAULTS),
            {"fault": "inject", "onNth": 1, "send": [{"data": self.json()}]},
            {"fault": "drop", "dataContains": self.key()},
            {"fault": "drop", "json": {"a.password": self.secret()}},
            {"fault": "drop", "requestJson": {"password": self.secret()}},
            {"fault": "drop", "bodyContains": self.json()},
            {"fault": "drop", **selectors},
        ]
        events = [{"data": json.loads(self.json())}, {"base64": _base64(self.json())}]
        fixture = {**selectors, "responseHeaders": self.headers(), "events": events}
        return {
            "rules": rules,
            "fixtures": [fixture],
            "claim": f"{self.key()}.{self.random.random()}",
        }


def _base64(text):
    return base64.b64encode(text.encode()).decode()


def leaks(output):
    """The places where the mark shows, in the text or in any base64 that the text holds."""
    text = output.decode(errors="replace") if isinstance(output, bytes) else str(output)
    for run in re.findall(r"[A-Za-z0-9+/]{40,}", text):
        text += base64.b64decode(run[: len(run) // 4 * 4]).decode(errors="replace")
    return [text[max(found.start() - 80, 0) : found.end()] for found in re.finditer(MARK, text)][:1]


@pytest.mark.parametrize("seeds", [range(8), pytest.param(range(8, 60), marks=pytest.mark.slow)])
async def test_no_output_holds_a_planted_secret(serve, upstream, tmp_path, seeds):
    files = ("--record", tmp_path, "--record-har", tmp_path / "a.har", "--log-file", tmp_path / "l")
    proxy = serve("--upstream", f"/keys={upstream.url}", "--redact", "tenant", *files)
    outputs = {}
    for seed in seeds:
        plant, scope = Planter(seed, "tenant"), f"s{seed}"
        await proxy.ok("PUT", "/profile", plant.profile(), scope=scope)
        for number, (headers, body) in enumerate(plant.bodies(), 1):
            sent, upstream.reply = plant.stream()
            if number == 2:
                upstream.reply = whole(plant.json().encode(), f"Set-Cookie: a={plant.secret()}")
            if number == 3:
                packed = gzip.compress(plant.json().encode(), 0)
                upstream.reply = whole(packed, "Content-Encoding: gzip")
            keys = {"method": "POST", "headers": plant.headers() | headers, "body": body}
            await proxy.fetch(f"/__chaos/s/{scope}{plant.target()}", **keys)
            outputs[seed, number] = await proxy.ok("GET", f"/requests/{number}", scope=scope)
        exact = await proxy.ok("GET", "/requests/4/upstream", scope=scope)
        assert MARK.encode() in exact
        assert sent.startswith(exact)
        outputs[seed, "502"] = (await proxy.fetch(f"/__chaos/s/{scope}/no{plant.target()}")).body
        mistake = {"rules": [{"fault": "drop", "onNth": plant.key(), plant.key(): 1}]}
        outputs[seed, "400"] = (await proxy.call("PUT", "/profile", mistake, scope=scope)).body
        invalid = {"headers": plant.headers() | {"Content-Length": plant.key()}}
        refused = await proxy.fetch(f"/__chaos/s/{scope}{plant.target()}", **invalid)
        outputs[seed, "refused"] = refused.body
        outputs[seed, "no scope"] = (await proxy.fetch(f"/__chaos/s/no{plant.target()}")).body
        outputs[seed, "filter"] = (await proxy.call("GET", "/log", type=plant.key())).body
        for path in ("/log", "/requests", "/audit", "/report", "/scopes"):
            outputs[seed, path] = await proxy.ok("GET", path, scope=scope)
        for path in ("/profile", "/frozen"):
            outputs[seed, path] = await proxy.ok("GET", path, scope=scope, redact="true")
        assert outputs[seed, "/log"]["entries"]
        assert outputs[seed, "/audit"]["problems"]
        assert yaml.safe_load(outputs[seed, "/frozen"])["fixtures"]
        await proxy.ok("POST", "/reset", scope=scope)
    proxy.inside.terminate()
    proxy.inside.wait(30)
    outputs |= {path.name: path.name.encode() + path.read_bytes() for path in tmp_path.iterdir()}
    assert b"sse:inject" in outputs[proxy.stderr_path.name]
    assert len(json.loads((tmp_path / "a.har").read_bytes())["log"]["entries"]) == 4 * len(seeds)
    assert {name: found for name, output in outputs.items() if (found := leaks(output))} == {}


@pytest.mark.parametrize("seed", range(5))
def test_no_offline_command_prints_a_planted_secret(tmp_path, seed):
    plant, run = Planter(seed), CliRunner().invoke
    good, bad, stream = (tmp_path / name for name in ("good", "bad", "stream"))
    good.write_text(json.dumps(plant.profile()))
    bad.write_text(json.dumps({"rules": [{"fault": "drop", "onNth": plant.key(), plant.key(): 1}]}))
    stream.write_bytes(plant.stream()[0])
    for text, sign in [
        (run(validate, [str(good)]).output, "dataContains"),
        (run(validate, [str(bad)]).output, "whole number"),
        (run(apply, [str(good), str(stream)]).stderr, "sse:inject"),
    ]:
        assert sign in text
        assert leaks(text) == []


async def test_a_masked_frozen_profile_repeats_its_run(proxy, upstream):
    upstream.streams(b"data: 1\n\ndata: 2\n\n")
    key = f"sk-{MARK * 5}"
    selectors = {
        "urlPattern": f"/keys/{key}/chat$",
        "queryParams": {"token": key},
        "hasHeaders": {"Authorization": f"Bearer {key}"},
        "requestJson": {"password": key},
        "bodyContains": key,
    }
    request = {"method": "POST", "headers": selectors["hasHeaders"]}
    request["body"] = json.dumps(selectors["requestJson"]).encode()
    await proxy.put({"fault": "drop", "onNth": 1, **selectors})
    for _ in range(2):
        assert (
            await proxy.fetch(f"/keys/{key}/chat?token={key}", **request)
        ).body == b"data: 2\n\n"
        frozen = await proxy.ok("GET", "/frozen", redact="true")
        assert leaks(frozen) == []
        await proxy.ok("PUT", "/profile", frozen)
