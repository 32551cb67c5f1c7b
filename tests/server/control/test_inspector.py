"""The inspector's files and the report, over HTTP. The page itself is in tests/browser."""

import base64
import json
import re
from html.parser import HTMLParser

import jsonschema
import pytest

from sse_chaos.server.control.inspector import report
from sse_chaos.server.control.inspector.page import static_files
from tests.support import raw
from tests.support.offline import tokens

MARKUP = "</script><!--<script><img src=x onerror=alert(1)>"


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        assert response.status == 200, response.body
        self.tags, self.scripts = [], []
        self.feed(response.body.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem == "script":
            self.scripts.append((self.tags[-1][1], data))

    @property
    def addresses(self):
        return [keys[key] for _, keys in self.tags for key in ("src", "href") if key in keys]

    def data(self, kind):
        return [
            json.loads(text) for keys, text in self.scripts if keys.get("class") == f"{kind}-data"
        ]


async def test_the_page_and_all_that_it_loads_need_no_token(start_proxy):
    proxy = await start_proxy(token="secret")
    addresses = Page(await proxy.fetch("/__chaos/")).addresses
    waiting = [a.removeprefix("static/") for a in addresses if not a.startswith("data:")]
    loaded = set()
    while waiting:
        name = waiting.pop()
        response = await proxy.fetch(f"/__chaos/static/{name}")
        kind = {"js": "javascript", "css": "css"}[name.rpartition(".")[2]]
        assert response.headers["Content-Type"] == f"text/{kind}; charset=utf-8", name
        loaded.add(name)
        waiting += {*re.findall(r'from "\./(.+\.js)"', response.body.decode())} - loaded
    assert loaded == static_files().keys() - {"index.html", "report.js"}
    assert (await proxy.call("GET", "/report")).status == 403


async def test_the_page_may_run_and_reach_nothing_but_its_own(proxy):
    policy = (await proxy.fetch("/__chaos/")).headers["Content-Security-Policy"]
    rules = dict(rule.strip().split(" ", 1) for rule in policy.split(";"))
    assert rules["default-src"] == rules["frame-ancestors"] == "'none'"
    assert rules["script-src"] == rules["style-src"] == rules["connect-src"] == "'self'"


@pytest.mark.parametrize("query", ["", "?scope=a%2Db&theme=dark"])
async def test_the_address_without_its_slash_leads_to_the_page(proxy, query):
    response = await proxy.fetch(f"/__chaos{query}")
    assert (response.status, response.headers["Location"]) == (307, f"__chaos/{query}")


@pytest.mark.parametrize("name", ["nothing.js", "..%2Fpage.py", "../page.py", "types.d.ts", ".."])
async def test_only_the_pages_own_files_are_served(proxy, name):
    assert (await proxy.fetch(f"/__chaos/static/{name}")).status == 404


async def test_with_a_control_port_the_page_is_there_alone(start_proxy):
    proxy = await start_proxy(control_port=0)
    assert (await raw.fetch(proxy.control_url, "/__chaos/")).status == 200
    assert (await proxy.fetch("/__chaos/")).status == 404


async def test_health_names_the_traffics_port_where_it_is_another(start_proxy):
    together, apart = await start_proxy(), await start_proxy(control_port=0)
    assert (await together.ok("GET", "/health"))["trafficPort"] is None
    health = json.loads((await raw.fetch(apart.control_url, "/__chaos/health")).body)
    assert apart.url.endswith(f":{health['trafficPort']}")


async def test_a_scope_says_whether_its_profile_has_met_a_stream(proxy, upstream):
    async def streamed():
        return (await proxy.ok("GET", "/scopes"))["scopes"][0]["streamed"]

    upstream.streams(tokens(0))
    assert not await streamed()
    await proxy.fetch("/chat")
    assert await streamed()
    await proxy.put({"fault": "drop"})
    assert not await streamed()


async def test_a_report_holds_the_audits_problems(proxy):
    await proxy.put({"fault": "drop"})
    [about] = Page(await proxy.call("GET", "/report")).data("about")
    assert about["problems"] == (await proxy.ok("GET", "/audit"))["problems"] != []


async def test_a_report_holds_its_scopes_streams_and_needs_no_network(proxy, upstream):
    upstream.streams(tokens(0, 1, 2))
    await proxy.put({"fault": "drop", "onNth": 2}, scope="mine")
    await proxy.fetch("/other")
    await proxy.fetch("/__chaos/s/mine/chat?key=hush", headers={"Authorization": "Bearer hush"})
    response = await proxy.call("GET", "/report", scope="mine")
    page = Page(response)
    [request] = page.data("request")
    sides = {side: base64.b64decode(data) for side, data in request.pop("bytes").items()}
    assert sides == {"upstream": tokens(0, 1, 2), "delivered": tokens(0, 2)}
    assert request == await proxy.ok("GET", "/requests/1", scope="mine")
    assert page.data("rule") == (await proxy.ok("GET", "/profile", scope="mine"))["rules"]
    assert [address[:5] for address in page.addresses] == ["data:"]
    assert b"hush" not in response.body


async def test_markup_in_a_report_stays_data(proxy, upstream):
    clean = Page(await proxy.call("GET", "/report"))
    upstream.streams(f"event: {MARKUP}\ndata: {MARKUP}\n\n".encode())
    await proxy.put({"fault": "duplicate", "name": MARKUP})
    await proxy.fetch(method="POST", body=MARKUP.encode())
    page = Page(await proxy.call("GET", "/report"))
    [request], [rule] = page.data("request"), page.data("rule")
    assert request["timeline"][0]["data"] == request["body"] == rule["name"] == MARKUP
    assert sorted(tag for tag, _ in page.tags) == sorted(
        ["script", "script", *(tag for tag, _ in clean.tags)]
    )


async def test_a_full_report_keeps_the_newest_streams_and_counts_the_rest(
    proxy, upstream, monkeypatch
):
    upstream.streams(b"data: %b\n\n" % (b"x" * 30_000))
    for _ in range(5):
        await proxy.fetch()
    monkeypatch.setattr(report, "MAX_BYTES", 200_000)
    page = Page(await proxy.call("GET", "/report"))
    assert [request["id"] for request in page.data("request")] == ["5", "4"]
    assert page.data("about")[0]["requestsSeen"] == 5


async def test_streams_and_faults_go_into_a_report_before_other_requests(
    proxy, upstream, monkeypatch
):
    await proxy.put({"fault": "respond", "urlPattern": "/faulty"})
    upstream.streams(tokens(0))
    await proxy.fetch("/stream")
    upstream.streams(b"plain", content_type="text/plain")
    for path in ("/faulty", "/a", "/b"):
        await proxy.fetch(path)
    monkeypatch.setattr(report, "MAX_REQUESTS", 3)
    page = Page(await proxy.call("GET", "/report"))
    assert [request["url"] for request in page.data("request")] == ["/faulty", "/stream", "/b"]


async def test_a_report_on_an_unknown_scope_is_a_404(proxy):
    response = await proxy.call("GET", "/report", scope="nobody")
    assert (response.status, response.json["error"]["code"]) == (404, "unknown_scope")


CUT_OFF = {"fault": "truncate", "onNth": 2, "keep": 4, "end": "none"}


async def test_each_record_has_its_fate(proxy, upstream):
    upstream.streams(tokens(*range(6)))
    await proxy.put(
        {"fault": "drop", "onNth": 1},
        CUT_OFF,
        {"fault": "inject", "onNth": 3, "when": "instead", "send": {"data": "x"}},
        {"fault": "close", "onNth": 5},
    )
    await proxy.fetch()
    detail = await proxy.ok("GET", "/requests/1")
    events = [item for item in detail["timeline"] if item["role"] == "event"]
    assert [e["fate"] for e in events] == [
        "dropped",
        "sent",
        "replaced",
        "sent",
        "sent",
        "not sent",
    ]
    assert events[1]["cutOff"] == len(tokens(1)) - 4
    assert [item["madeBy"] for item in detail["timeline"] if "rule" in item] == ["inject"]
    assert [(fault["effect"], fault["actsOn"]) for fault in detail["faults"]] == [
        ("removes", "record"),
        ("shortens", "record"),
        ("removes", "stream"),
        (None, "stream"),
    ]


@pytest.mark.parametrize(("more", "cut_off"), [(0, None), (3, len(tokens(1)) - 3)])
async def test_a_record_that_a_cut_fell_in_is_marked(proxy, upstream, more, cut_off):
    upstream.streams(tokens(0, 1, 2))
    await proxy.put({"fault": "cut", "afterBytes": len(tokens(0)) + more})
    await proxy.fetch()
    timeline = (await proxy.ok("GET", "/requests/1"))["timeline"]
    assert [item.get("cutOff") for item in timeline] == [None, cut_off, None]


async def test_a_requests_detail_is_as_the_openapi_document_says(proxy, upstream):
    upstream.streams(b": hello\n\n", tokens(0, 1), b"data: tail")
    await proxy.put({"fault": "inject", "send": {"data": "x"}}, {"fault": "hang", "ms": 1}, CUT_OFF)
    await proxy.fetch()
    detail = await proxy.ok("GET", "/requests/1")
    components = (await proxy.ok("GET", "/openapi.json"))["components"]
    schema = components["schemas"]["RequestDetail"]
    jsonschema.validate(detail, schema | {"components": components})
    assert detail.keys() == schema["properties"].keys() - {
        "inexact",
        "direction",
    }  # a HAR, a socket
    for key, shape in (("timeline", "TimelineItem"), ("faults", "TimelineFault")):
        named = components["schemas"][shape]["properties"].keys()
        assert {name for item in detail[key] for name in item} == named


async def test_a_trigger_and_a_release_can_be_aimed_at_one_stream(proxy):
    fixture = {"events": [{"data": "x"}], "end": "open"}
    await proxy.put({"fault": "stall"}, fixtures=[fixture])
    first, second = await proxy.open(), await proxy.open()
    await proxy.wait_for("sse:stall", 2)
    assert await proxy.ok("POST", "/release", request="2") == {"streams": 1}
    assert await proxy.ok("POST", "/trigger", {"fault": "close", "request": "2"}) == {"streams": 1}
    assert (await second.read_all()).body == b"data: x\n\n"
    assert [(r["open"], r["stalled"]) for r in await proxy.requests()] == [
        (True, True),
        (False, False),
    ]
    for request, code in [("2", "no_stream"), ("3", "unknown_request")]:
        assert (await proxy.call("POST", "/release", request=request)).json["error"]["code"] == code
    first.close()


async def test_a_release_can_be_aimed_at_one_hang(proxy):
    await proxy.put({"fault": "hang"}, {"fault": "respond"})
    first = await raw.send(proxy.url)
    await proxy.wait_for("http:hang")
    second = await raw.send(proxy.url)
    await proxy.wait_for("http:hang", 2)
    assert await proxy.ok("POST", "/release", request="2") == {"streams": 1}
    assert (await second.read_head()).status == 200
    assert [request["id"] for request in await proxy.requests(open="true")] == ["1"]
    first.close()
    second.close()
