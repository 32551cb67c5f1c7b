"""Keeps credentials out of everything that is logged, recorded or reported.

A value is masked if its header or query key has a secret's name, or if it has a credential's form.
Bodies and event data are not searched.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from sse_chaos.core.profile.har import REDACTED

__all__ = ["REDACTED", "Redaction"]

# These count anywhere in a name. The short ones count only as a word of it, or as its last word.
_SECRET_NAME = re.compile(
    r"api-?key|access-?key|token(?!s)|secret|passw|passphrase|passcode|authorization|authentication"
    r"|cookie|credential|signature|sess(ion)?-?id|websocket-protocol|assertion|bypass|[cx]srf"
    r"|(^|-)(auth|jwt|bearer|hmac|otp|oidc|saml\w*|principal)($|-)"
    r"|(^|-)(sig|code|pass|pwd|pin|session|sid|sas|ticket|verifier|nonce)$|key$"
)
_LONGEST_NAME = 1000  # a longer one is not searched, and counts as secret
_NOT_SECRET = {"idempotency-key", "access-control-allow-credentials"}
_SECRET_VALUE = re.compile(
    r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{2}|^sk-[\w-]{16}"
    r'|^Bearer[ +](?!\w+=")\S+$'  # but not a challenge, such as `Bearer realm="api"`
    r"|^Basic[ +](?![A-Z]?[a-z+]+$)[A-Za-z0-9+/]{4,}=*$"  # but not a prompt, such as `Basic math`
)
_WORD_BREAK = re.compile(r"[_.\[\]]+|(?<=[a-z])(?=[A-Z])")
_QUERY_PAIR = re.compile(r"(?<=[?&;#])([^=&;?#]*)=([^&#]*)")
_NAME_BEFORE_EQUALS = re.compile(r"(?<![^=&;?#])([^=&;?#]*)=")
_USER_INFO = re.compile(r"(?<=://)[^/?#@\s]+(?=@)")
_WILDCARDS = (None, "", "*")  # in a rule, these say nothing of a value


@lru_cache(maxsize=1024)
def _sounds_secret(name: str) -> bool:
    words = _WORD_BREAK.sub("-", name).strip("-").lower()
    spellings = {words, name.lower().partition("[")[0]}
    return words not in _NOT_SECRET and any(map(_SECRET_NAME.search, spellings))


class Redaction:
    """Masks the secrets in URLs, headers and rules. `names` are secret besides the usual ones."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._names = {name.strip().lower() for name in names}

    def is_secret(self, name: str) -> bool:
        if len(name) > _LONGEST_NAME or _sounds_secret(name):
            return True
        return name.lower() in self._names or name.lower().partition("[")[0] in self._names

    def url(self, url: str) -> str:
        return _QUERY_PAIR.sub(self._pair, _USER_INFO.sub(REDACTED, url))

    def header(self, name: str, value: str) -> str:
        """The value to show for a header or a query key."""
        if self.is_secret(name):
            return REDACTED
        shown = self.url(value) if "=" in value or "@" in value else value
        return REDACTED if _SECRET_VALUE.search(shown) else shown

    def headers(self, headers: Iterable[tuple[str, str]]) -> dict[str, str]:
        """By name in lower case, with repeated ones joined."""
        kept: dict[str, str] = {}
        for spelled, value in headers:
            name, shown = spelled.lower(), self.header(spelled, value)
            kept[name] = f"{kept[name]}, {shown}" if name in kept and shown != REDACTED else shown
        return kept

    def url_pattern(self, pattern: str) -> str:
        """A pattern may start in the middle of a query, as `key=abc` does."""
        return _QUERY_PAIR.sub(self._pattern_pair, "&" + _USER_INFO.sub(REDACTED, pattern))[1:]

    def rule(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        """The keys of a rule, a fixture or a framing, as a profile writes them."""
        shown = dict(keys)
        for key, value in keys.items():
            if key == "urlPattern" and value:
                shown[key] = self.url_pattern(value)
            elif key == "har" and isinstance(value, dict):
                shown[key] = self._har(value)
            elif value and (key == "queryParams" or key.lower().endswith("headers")):
                shown[key] = {
                    name: text if text in _WILDCARDS else self.header(name, text)
                    for name, text in value.items()
                }
        return shown

    def profile(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        return {
            key: [self.rule(item) for item in value] if isinstance(value, list) else value
            for key, value in keys.items()
        }

    def _har(self, part: Any) -> Any:
        """Masks every URL and every pair of a name and a value, such as a header."""
        if isinstance(part, list):
            return [*map(self._har, part)]
        if not isinstance(part, dict):
            return part
        shown = {key: self._har(value) for key, value in part.items()}
        if isinstance(part.get("name"), str) and isinstance(part.get("value"), str):
            shown["value"] = self.header(part["name"], part["value"])
        for key in ("url", "redirectURL"):
            if isinstance(part.get(key), str):
                shown[key] = self.url(part[key])
        if "cookies" in part:
            shown["cookies"] = []
        return shown

    def _pair(self, pair: re.Match[str]) -> str:
        # A value may be a URL itself, with secrets of its own.
        plain = unquote(unquote(pair[0]))
        secret = (
            any(map(self.is_secret, _NAME_BEFORE_EQUALS.findall(plain)))
            or _SECRET_VALUE.search(plain.partition("=")[2])
            or _USER_INFO.search(plain)
        )
        return f"{pair[1]}={REDACTED}" if secret else pair[0]

    def _pattern_pair(self, pair: re.Match[str]) -> str:
        return pair[0] if pair[2] in _WILDCARDS else self._pair(pair)
