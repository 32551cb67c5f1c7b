"""Serves the page and its files. They hold nothing of any test's, so they need no token."""

from functools import cache
from importlib import resources
from urllib.parse import quote

from sse_chaos.server.control.call import Call
from sse_chaos.server.control.queries import Query
from sse_chaos.server.errors import HttpError
from sse_chaos.server.transport.reply import Reply

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}

# Stream data is only ever set as text. Should that slip, Trusted Types make it an error.
LOCKED = (
    "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none';"
    " require-trusted-types-for 'script'"
)
_POLICY = (
    f"{LOCKED}; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'"
)


@cache
def static_files() -> dict[str, str]:
    """Each file's text, by its name."""
    folder = resources.files(__package__) / "static"
    served = (file for file in folder.iterdir() if file.name.rpartition(".")[2] in _TYPES)
    return {file.name: file.read_text(encoding="utf-8") for file in served}


def _file(name: str) -> Reply:
    if name not in static_files():
        raise HttpError(404, "not_found", f"the inspector has no file {name[:100]!r}")
    return Reply.text(
        static_files()[name],
        _TYPES[name.rpartition(".")[2]],
        headers={"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer"},
    )


async def inspector(call: Call[Query]) -> Reply:
    """The inspector page."""
    return _file("index.html")


async def inspector_file(call: Call[Query]) -> Reply:
    return _file(call.path["name"])


async def to_inspector(call: Call[Query]) -> Reply:
    """The address is relative, so that it holds behind a gateway's prefix."""
    query = quote(call.request.target.partition("?")[2], safe="%&=+", errors="surrogateescape")
    return Reply(status=307, headers={"Location": "__chaos/" + (query and f"?{query}")})
