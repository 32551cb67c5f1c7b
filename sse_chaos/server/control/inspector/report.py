"""The inspector as one HTML file, with a scope's streams in it, that needs no network."""

import base64
import json
import re
import secrets
import time
from functools import cache
from typing import Any

from sse_chaos.core.budget import Reservation
from sse_chaos.server.capture.masked_sides import MaskedSides
from sse_chaos.server.control.call import Call
from sse_chaos.server.control.inspector.page import LOCKED, static_files
from sse_chaos.server.control.queries import Query
from sse_chaos.server.control.request_detail import (
    detail_weight,
    entries_by_request,
    request_detail,
)
from sse_chaos.server.control.verdicts import get_conduct, problems_of
from sse_chaos.server.pacing import paced, paced_json
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.transport.reply import Reply

MAX_BYTES = 16 << 20  # of requests
MAX_REQUESTS = 500
_MAX_RULE_BYTES = 1 << 20
_MAX_PROBLEMS = 200
_MAX_MISSES = 3  # requests that turn out too large, before the rest are left untried

_ENTRY_MODULE = "report.js"
_RELATIVE_IMPORT = re.compile(r'(?<=from ")\./([\w-]+\.js)(?=")')


async def report(call: Call[Query]) -> Reply:
    """The scope's streams and rules in the inspector's view, as one self-contained HTML file."""
    scope = call.scope
    rules = [*map(call.scopes.redaction.rule, scope.ruleset.report())]
    problems = await problems_of(call)
    about = {
        "scope": scope.id,
        "seed": scope.ruleset.seed,
        "madeAt": round(time.time() * 1000),
        "requestsSeen": len(scope.exchanges) + scope.requests.lost,
        "rulesSeen": len(rules),
        "logLost": scope.log.lost,
        "streamed": scope.period.streams > 0,
        "problems": problems[:_MAX_PROBLEMS],
        "problemsSeen": len(problems),
        "findings": (await get_conduct(call))["findings"][:_MAX_PROBLEMS],
    }
    blocks = [("about", _escaped(json.dumps(about))), *await _rules(rules)]
    blocks += await _requests(scope, call.proxy.settings.limits.record, call.memory)
    return Reply.text(_page(blocks), "text/html")


def _escaped(text: str) -> str:
    """JSON with no `<` can neither end its script element nor open a comment in it."""
    return text.replace("<", "\\u003c")


async def _rules(rules: list[dict[str, Any]]) -> list[tuple[str, str]]:
    blocks, room = [], _MAX_RULE_BYTES
    async for rule in paced(rules):
        text = _escaped(json.dumps(rule))
        if len(text) <= room:
            blocks.append(("rule", text))
            room -= len(text)
    return blocks


async def _requests(scope: Scope, record_limit: int, memory: Reservation) -> list[tuple[str, str]]:
    """As many as fit: streams and requests with faults first, and among those the newest."""
    entries = entries_by_request(scope)
    wanted = sorted(
        (way for exchange in scope.exchanges.values() for way in exchange.both_ways),
        key=lambda way: (bool(way.framing or way.id in entries), int(way.request_id)),
        reverse=True,
    )
    blocks, room, misses = [], MAX_BYTES, 0
    async for exchange in paced(wanted[:MAX_REQUESTS]):
        own = entries.get(exchange.id, [])
        with memory.meanwhile(detail_weight(exchange, own)):
            # Nothing is awaited between this and the timeline's own copy, so the two agree.
            sides = MaskedSides(exchange.capture, exchange.redaction)
            detail = await request_detail(exchange, own, record_limit)
            kept = {
                side: base64.b64encode(data).decode() for side, data in (await sides.read()).items()
            }
            text = _escaped(await paced_json({**detail, "bytes": kept}, memory))
        if len(text) <= room:
            blocks.append(("request", text))
            room -= len(text)
        elif (misses := misses + 1) == _MAX_MISSES:
            break
    return blocks


@cache
def _import_map() -> str:
    """The modules that the report uses, as data URLs. Those cannot import by a relative path."""
    imports: dict[str, str] = {}
    waiting = [_ENTRY_MODULE]
    while waiting:
        if (name := waiting.pop()) not in imports:
            source = static_files()[name]
            waiting += _RELATIVE_IMPORT.findall(source)
            inlined = base64.b64encode(_RELATIVE_IMPORT.sub(r"\1", source).encode()).decode()
            imports[name] = f"data:text/javascript;charset=utf-8;base64,{inlined}"
    return json.dumps({"imports": imports})


def _page(blocks: list[tuple[str, str]]) -> str:
    files, nonce = static_files(), secrets.token_urlsafe()
    policy = f"{LOCKED}; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'"
    page = files["index.html"].replace(
        "<title>", f'<meta http-equiv="Content-Security-Policy" content="{policy}" /><title>', 1
    )
    page = re.sub(
        r'<link rel="stylesheet" href="static/([\w.-]+)" />',
        lambda link: f'<style nonce="{nonce}">{files[link[1]]}</style>',
        page,
    )
    before, after = page.split('<script type="module" src="static/live.js"></script>')
    data = (f'<script type="application/json" class="{k}-data">{v}</script>' for k, v in blocks)
    scripts = (
        f'<script type="importmap" nonce="{nonce}">{_import_map()}</script>',
        f'<script type="module" nonce="{nonce}">import "{_ENTRY_MODULE}";</script>',
    )
    return "\n".join([before, *data, *scripts, after])
