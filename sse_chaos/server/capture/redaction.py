"""Keeps secrets out of everything that is logged, recorded or reported.

`core/redaction.py` finds them in text. This adds the parts whose structure says more: URLs,
headers, profiles and log entries.
"""

import base64
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from sse_chaos.core.choosing.firing import EXCERPT
from sse_chaos.core.framing.aws_eventstream import frame_size
from sse_chaos.core.redaction import REDACTED, Secret, TextRedaction
from sse_chaos.server.capture.masked_frames import masked_frames

__all__ = ["REDACTED", "USUAL_REDACTION", "Redaction", "Secret"]

_SCHEME_AND_CREDENTIAL = re.compile(
    r'Bearer[ +](?!\w+=")\S+'  # but not a challenge, such as `Bearer realm="api"`
    r"|Basic[ +](?![A-Z]?[a-z+]+$)[A-Za-z0-9+/]{4,}=*"  # but not a prompt, such as `Basic math`
)
_QUERY_PAIR = re.compile(r"(?<=[?&;#])([^=&;?#]*)=([^&#]*)")
_NAME_BEFORE_EQUALS = re.compile(r"(?<![^=&;?#])([^=&;?#]*)=")
_WILDCARDS = (None, "", "*")  # in a rule, these say nothing of a value
_SHORTEST_KEY = 16  # a name or an id that is shorter is not searched


class Redaction(TextRedaction):
    """Masks the secrets in every kind of evidence."""

    def data(self, data: bytes | bytearray, *, cut: bool = False, after: bytes = b"") -> bytes:
        if frame_size(data):
            return masked_frames(bytes(data), self, after)
        return super().data(data, cut=cut, after=after)

    def url(self, url: str) -> str:
        return self.text(_QUERY_PAIR.sub(self._pair, url))

    def header(self, name: str, value: str) -> str:
        """The value to show for a header or a query key."""
        if self.is_secret_field(name) or _SCHEME_AND_CREDENTIAL.fullmatch(value):
            return REDACTED
        return self.url(value)

    def headers(self, headers: Iterable[tuple[str, str]]) -> dict[str, str]:
        """By name in lower case, with repeated ones joined."""
        kept: dict[str, str] = {}
        for spelled, value in headers:
            name, shown = spelled.lower(), self.header(spelled, value)
            kept[name] = f"{kept[name]}, {shown}" if name in kept and shown != REDACTED else shown
        return kept

    def url_pattern(self, pattern: str) -> str:
        """A pattern may start in the middle of a query, as `key=abc` does."""
        parts = _QUERY_PAIR.sub(self._pattern_pair, "&" + pattern)[1:].split("*")
        return "*".join(map(self.text, parts))

    def excerpt(self, text: str) -> str:
        """For text that has been cut to `EXCERPT` characters if it was longer."""
        return self.text(text, cut=len(text) >= EXCERPT)

    def detail(self, detail: Mapping[str, Any]) -> dict[str, Any]:
        """What a log entry or a timeline says of an event and its fault."""
        shown = dict(detail)
        for key, value in detail.items():
            if isinstance(value, str):
                if key == "data" or len(value) >= _SHORTEST_KEY:
                    shown[key] = self.excerpt(value)
            elif isinstance(value, dict):
                shown[key] = self.value(value)
        return shown

    def rule(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        """The keys of a rule or a fixture, or any other map."""
        return {key: self._member(str(key), value) for key, value in keys.items()}

    def profile(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        """The masked profile still loads, and its masked selectors match any value."""
        return self.rule(keys)

    def value(self, value: Any) -> Any:
        """Any data of JSON's types."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list | tuple):
            return [*map(self.value, value)]
        return self.rule(value) if isinstance(value, Mapping) else value

    def _member(self, key: str, value: Any) -> Any:
        if value in _WILDCARDS or isinstance(value, bool):
            return value
        if isinstance(value, Mapping) and key == "har":
            return self._har(value)
        if isinstance(value, Mapping) and (key == "queryParams" or key.lower().endswith("headers")):
            return {
                name: text if text in _WILDCARDS else self.header(name, str(text))
                for name, text in value.items()
            }
        if isinstance(value, list):
            return [self._member(key, item) for item in value]
        if isinstance(value, str | int) and self.is_secret_member(key, str(value)):
            return REDACTED
        if isinstance(value, str) and key == "urlPattern":
            return self.url_pattern(value)
        if isinstance(value, str) and key == "base64":
            return self._base64(value)
        return self.value(value)

    def _base64(self, text: str) -> str:
        with suppress(ValueError):
            return base64.b64encode(self.data(base64.b64decode(text))).decode()
        return self.text(text)

    def _har(self, part: Any) -> Any:
        """Masks every URL, every body and every pair of a name and a value, such as a header."""
        if isinstance(part, list):
            return [*map(self._har, part)]
        if not isinstance(part, Mapping):
            return self.value(part)
        shown = {key: self._har(value) for key, value in part.items()}
        if isinstance(part.get("name"), str) and isinstance(part.get("value"), str):
            shown["value"] = self.header(part["name"], part["value"])
        for key in ("url", "redirectURL"):
            if isinstance(part.get(key), str):
                shown[key] = self.url(part[key])
        if part.get("encoding") == "base64" and isinstance(part.get("text"), str):
            shown["text"] = self._base64(part["text"])
        if "cookies" in part:
            shown["cookies"] = []
        return shown

    def _pair(self, pair: re.Match[str]) -> str:
        # A value may be a URL itself, with secrets of its own.
        plain = unquote(unquote(pair[0]))
        names, value = _NAME_BEFORE_EQUALS.findall(plain), plain.partition("=")[2]
        secret = any(map(self.is_secret_field, names)) or _SCHEME_AND_CREDENTIAL.fullmatch(value)
        return f"{pair[1]}={REDACTED}" if secret else pair[0]

    def _pattern_pair(self, pair: re.Match[str]) -> str:
        return pair[0] if pair[2] in _WILDCARDS else self._pair(pair)


USUAL_REDACTION = Redaction()  # with no `--redact`
