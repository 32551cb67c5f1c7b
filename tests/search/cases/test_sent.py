"""The text of a stream is found again as a page would show it."""

import pytest

from sse_chaos.core.judges.page.text import squeeze
from sse_chaos.core.profile import Profile
from sse_chaos.search.cases.sent import text_of
from sse_chaos.server.scopes.overlay import Overlay

WORDS = ["Salt", " &amp; pepper", " don&apos;t", " go", " in", " tea"]
SHOWN = "Salt & pepper don't go in tea"


@pytest.mark.parametrize(
    ("form", "shown"),
    [
        ("{}", SHOWN),
        ('<span class="word">{}</span>', SHOWN),
        ("{}<br>", SHOWN),
        ('{{"html": "<b>{}</b>"}}', SHOWN),
        ('<turbo-stream action="append"><template>{}</template></turbo-stream>', SHOWN),
        ("selector #answer\nmode append\nelements <span>{}</span>", SHOWN),
        ("<b>{}</b>", "<b> go</b><b> in</b><b> tea</b>"),
    ],
)
async def test_html_is_read_with_and_without_its_tags(start_proxy, form, shown):
    events = [{"data": form.format(word)} for word in WORDS]
    proxy = await start_proxy(profile={"fixtures": [{"events": events}]})
    proxy.inside.scopes.start_over(overlay := Overlay(Profile(), 0))
    await proxy.fetch("/chat")
    sent = text_of([request.exchange for request in overlay.requests])
    assert squeeze(shown) in sent
    assert squeeze("Salt go in tea") not in sent
