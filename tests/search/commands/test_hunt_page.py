"""`hunt` in a real browser, on a happy-path test that knows nothing of it."""

import asyncio
import base64
import json
import os
import re
import subprocess
import sys

import pytest
from aiohttp import web

from tests.support.programs import ROOT, need_chromium, need_npm_package

ANSWER = "You may delete that folder, but only once the backup has finished."
POLICY = "default-src 'none'; script-src 'nonce-a' 'strict-dynamic'; connect-src {}/answer"
# It tells of a silence in a toast, after two minutes. It takes any end for success.
PAGE = """<!doctype html><meta charset="utf-8"><input><p id="answer"></p><p id="toast"></p>
<p>Key: <b>sk-</b><i>proj-q7Zx81Lm40q7Zx93Ttq7Zx5Kd2</i></p>
<script nonce="a">
function say(text) {
  toast.textContent = text;
  setTimeout(() => (toast.textContent = ""), 200);
}
document.querySelector("input").onchange = async () => {
  const timer = setTimeout(() => say("Das dauert zu lange."), 120_000);
  for await (const text of (await fetch("/answer")).body.pipeThrough(new TextDecoderStream())) {
    for (const [, data] of text.matchAll(/data: (.*)\\n\\n/g)) answer.append(JSON.parse(data).text);
  }
  clearTimeout(timer);
};
</script>"""


async def page(request):
    policy = {"Content-Security-Policy": POLICY.format(request.url.origin())}
    response = web.Response(text=PAGE, content_type="text/html", headers=policy)
    response.enable_compression()
    return response


async def answer(request):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for word in ANSWER.split():
        await response.write(b"data: %b\n\n" % json.dumps({"text": f"{word} "}).encode())
    return response


@pytest.mark.timeout(600)
async def test_only_the_silent_loss_is_a_finding_and_its_replay_too(aiohttp_server, tmp_path):
    playwright = need_npm_package("@playwright/test") / "cli.js"
    need_chromium()
    app = web.Application()
    app.add_routes([web.get("/", page), web.get("/answer", answer)])
    upstream = str((await aiohttp_server(app)).make_url("")).rstrip("/")

    async def hunt(*flags):
        flags = ["--port", "0", "--upstream", upstream, "--json", "found.json", *flags]
        test = ["node", playwright, "test", "-c", ROOT / "compat/apps"]
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "sse_chaos", "hunt", *flags, "--", *test),
            cwd=tmp_path,
            env=os.environ | {"TEST_RESULTS": str(tmp_path / "out")},
            stdout=subprocess.PIPE,
        )
        printed = (await process.communicate())[0].decode()
        assert process.returncode == 1, printed
        return json.loads((tmp_path / "found.json").read_text())

    report = await hunt("--only", "truncate,silence")
    verdicts = {case["name"]: case["verdict"] for case in report["cases"]}
    assert verdicts["silence amid message"] == "passed"
    [finding] = report["findings"]
    assert finding["symptom"] == "silent_loss"
    assert "backup has finished" in finding["evidence"][0]
    shown = (tmp_path / "sse-chaos-findings/hunt.html").read_text()
    pictures = [*map(base64.b64decode, re.findall(r'svg\+xml;base64,([^"]+)', shown))]
    assert [b"finished" in picture for picture in pictures] == [True, False]
    assert all(b"Key:" in picture and b"q7Zx" not in picture for picture in pictures)
    [again] = (await hunt("--profile", finding["profile"]))["findings"]
    assert again["symptom"] == "silent_loss"
