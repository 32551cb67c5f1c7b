"""The request that `check --server` makes, from flags that are named as curl's are."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from sse_chaos.core.framing.record import NOT_JSON, parse_json
from sse_chaos.search.cases.base_stream import read_small_file
from sse_chaos.search.subjects.caller import Wanted
from sse_chaos.server import SetupError
from sse_chaos.server.transport.messages import Headers

_HEADER = re.compile(r"([!#$%&'*+.^_`|~0-9a-zA-Z-]+):[ \t]*([^\0\r\n]*)")
_OWN_HEADERS = ("content-length", "transfer-encoding")


def wanted_request(url: str, data: str | None, headers: Sequence[str]) -> Wanted:
    """Raises SetupError."""
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        valid = valid and not re.search(rb"[\0- ]", parts.netloc.encode("idna"))
    except ValueError:
        valid = False
    if not valid or "@" in parts.netloc:
        raise SetupError(
            "--server takes a URL such as http://127.0.0.1:4000/chat; credentials go in a --header"
        )
    head = Headers()
    for header in headers:
        if (found := _HEADER.fullmatch(header.strip())) is None:
            raise SetupError("--header takes a name and a value, such as 'X-User: ann'")
        if found[1].lower() not in _OWN_HEADERS:
            head.add(found[1], found[2])
    if data is None:
        return Wanted(parts.geturl(), head)
    text = _read(Path(data[1:])) if data.startswith("@") else data
    is_json = parse_json(text) is not NOT_JSON
    means_json = text.lstrip()[:1] in ("{", "[") or re.fullmatch(r"@.*\.json", data, re.IGNORECASE)
    if means_json and not is_json and "Content-Type" not in head:
        raise SetupError("--data is not valid JSON; to send it as it is, add a Content-Type header")
    form = "application/x-www-form-urlencoded"
    head.setdefault("Content-Type", "application/json" if is_json else form)
    return Wanted(parts.geturl(), head, text.encode(errors="surrogateescape"))


def _read(path: Path) -> str:
    """In any encoding that JSON allows. It is sent as UTF-8, without the editor's last newline."""
    data = read_small_file(path)
    try:
        return data.decode(json.detect_encoding(data)).rstrip("\r\n")
    except UnicodeDecodeError:
        raise SetupError(f"--data: {path} is not valid text; save the file as UTF-8") from None
