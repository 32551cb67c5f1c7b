"""Finds and masks the secrets in any text. All evidence passes through `TextRedaction.find`.

A value is a secret if it has a credential's form, or if it stands under a secret's name. What such
a name is depends on the place. In a header, a query or a form, many names count, such as `code`
and `token`. In JSON and other text only sure ones do, such as `password`; under `token` a value
must also look random, since models' words come under that name.

Masking keeps JSON valid and takes linear time. Masking a masked text changes nothing.
"""

import re
import string
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache
from heapq import merge
from itertools import accumulate
from typing import NamedTuple

REDACTED = "[redacted]"  # stands for a secret; in a selector or a recording, it matches any value

# These patterns are for names in lower case, with a `-` between words.
_FIELD_NAME = re.compile(
    r"api-?key|access-?key|token(?!s)|secret|passw|passphrase|passcode|authorization|authentication"
    r"|cookie|credential|signature|sess(ion)?-?id|websocket-protocol|assertion|bypass|[cx]srf"
    r"|(^|-)(auth|jwt|bearer|hmac|otp|oidc|saml\w*|principal)($|-)"
    r"|(^|-)(sig|code|pass|pwd?|pin|session|sid|sas|ticket|verifier|nonce)$|key$"
)
_SURE_NAME = re.compile(
    r"(pass(word|wd|phrase|code)|secret|authorization|cookie|code-verifier|(^|-)(pwd?|otp|jwt)"
    r"|(api|access|secret|private|signing|license|subscription)-?key"
    r"|(access|refresh|id|auth|api|session|bearer|security|[cx]srf)-?token)"
    r"s?(-?(\d|confirm\w*|repeat|again|hash|value))?$|^pass$"
)
_UNSURE_NAME = re.compile(r"(token|credentials?|(^|-)auth|ticket|(^|-)key)$")
_NOT_SECRET = {"idempotency-key", "access-control-allow-credentials"}
_LOOKUP = re.compile(  # cursors, and keys that find a thing rather than unlock it
    r"page|next|progress|continu|resum|cursor|sync|idempot"
    r"|(cache|dedupe?|file|foreign|message|object|partition|primary|public|query|row|sort)-key"
)
_LONGEST_FIELD_NAME = 1000  # a longer one is not searched, and counts as secret
_LONGEST_NAME = 64  # in text, a longer one is data, such as base64 before its padding
_WORD_BREAK = re.compile(r"[_.\[\]]+|(?<=[a-z])(?=[A-Z])")

# How providers' keys start.
_PREFIXES = (
    *("sk-", "sk_live_", "sk_test_", "rk_live_", "whsec_", "gsk_", "xai-", "pplx-", "nvapi-"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "xapp-"),
    *("AIzaSy", "ya29.", "lsv2_", "ek_", "csk-", "pcsk_", "tvly-"),
)
_FORM = re.compile(
    r"(?:(?<![\w-])|(?<=\\[nrt]))(?:"
    r"(?!(?!sk-)[a-z]++(?:[_-][a-z0-9]{1,12}+)++(?![\w-]))"  # not a name, such as `xai-grok-4-fast`
    rf"((?:{'|'.join(map(re.escape, _PREFIXES))})[\w-]{{16,}}+"
    r"|eyJ[\w-]{8,}+\.[\w-]*+(?:\.[\w-]*+)++|eyJ[\w-]{8,}+\.[\w-]{2,}+"
    r"|(?:hf|npm|r8)_[A-Za-z0-9]{30,}+|A[KS]IA[A-Z0-9]{16}\b)"
    r"|Bearer[ +](?![a-z_]{1,30}=)(?=[\w.~+/-]{0,19}\d|[\w.~+/-]{20})([\w.~+/-]{6,}+=*+))"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----((?:[\w+/=\s]|\\++[nr/])++)"
    r'|(?<=")Basic (?=[A-Za-z+/]*+[\d=])([A-Za-z0-9+/]{6,}+=*+)(?=[\\"])'
    r'|:(?://|\\/\\/)([^/?#@\s"\\]++)@',
    re.ASCII,
)
# A search for a plain word is many times faster than one for a pattern. So the patterns are tried
# only at these words, in lower case: the starts of the forms, and a part of each name or its `=`.
_FORM_STARTS = (
    *("eyj", "hf_", "npm_", "r8_", "akia", "asia", "bearer", "basic ", "-----begin", "://", ":\\/"),
    *map(str.lower, _PREFIXES),
)
_NAME_PARTS = (
    *("=", "pass", "pw", "secret", "key", "token", "auth", "cookie", "otp", "jwt", "verifier"),
    *("credential", "ticket"),
)
_NAME_LETTERS = string.ascii_lowercase + string.digits + "_.[]-"

_NAMED = re.compile(
    r"""(?<![\w.\[\]-])([\w.\[\]-]++)(\\*+["']|)"""
    r'(?:,\s*+\\*+"value\\*+")?'  # as in `{"name": "password", "value": "x"}`
    r"[ \t]*+([:=>])",
    re.ASCII,
)
_GAP = r"(?:[\s+]++(?:data:)?)*+"  # JSON may go on in an event's next line
_OPENING = re.compile(rf"""{_GAP}(\[{_GAP})?(\\*+["'])""")
_NEXT_ITEM = re.compile(rf"""\\*+["']{_GAP},{_GAP}\\*+["']""")
_AFTER_A_STRING = re.compile(r"[ \t]*+([,:}\]\r\n]|\Z)")
_QUOTE = re.compile(r"""(?<!\\)(\\*+)(["'\r\n]|\Z)""")
_DOUBLE_QUOTE = re.compile(r'(?<!\\)\\++"|"')
_NUMBER = re.compile(rf"{_GAP}(\d{{4,}}+)(?![.\w])")
_FIELD_VALUE = re.compile(r"""(?!=)[^&#\s"\\<>]++""")
_CODE = r"[A-Za-z_.]++[(\[]"  # as in `api_key=os.environ["KEY"]`
_BARE_VALUE = re.compile(
    rf"""[ \t]*+(?!{_CODE}|[=\[{{$])((?:Bearer |Basic |Token )?[^\s"'\\<>]++)"""
)
_COOKIES = re.compile(r'[ \t]*+([\w.-]++=[^\r\n"\\]*+)')
_ELEMENT_TEXT = re.compile(r'([^<>"\\]++)(?:</|\Z)')
_PROSE = re.compile(r"[^\d= ]{1,15}")
_RANDOM = re.compile(r"(?=[\w.~+/|-]{32}|[\w.~+/|-]{0,31}\d)[\w.~+/|-]{16,}+=*+", re.ASCII)
_ID = re.compile(r".{,23}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|.*/.*\..*", re.IGNORECASE)
_FORM_PART = re.compile(
    r'form-data; ?name="?([^"\r\n;]{1,200}+)[^\n]{0,500}+\n(?:[^\r\n][^\n]{0,500}+\n){0,5}+\r?\n'
)
_FORM_PART_END = re.compile(r"\r?\n--|\Z")
_ESCAPE = re.compile(r"(?:%|\\\\{0,7}u00)([2-7][0-9A-Fa-f])")
_ESCAPE_DEPTH = 2

# Put after a text that was cut, this completes any secret that had begun.
_LOST_END = "A0" * 20 + ".A0"
_CUT_IN_PASSWORD = re.compile(r"://[^/:@\s]*+:\d*+[^/@\s]++\Z")


class Secret(NamedTuple):
    start: int
    end: int
    mask: str = REDACTED


@lru_cache(maxsize=1024)
def _spellings(name: str) -> tuple[str, str]:
    """As words, and with no index such as `[0]`."""
    return _WORD_BREAK.sub("-", name).strip("-").lower(), name.lower().partition("[")[0]


@lru_cache(maxsize=1024)
def _is_named(pattern: re.Pattern[str], name: str) -> bool:
    spellings = _spellings(name)
    return spellings[0] not in _NOT_SECRET and any(map(pattern.search, spellings))


class TextRedaction:
    """Masks the secrets in text. `names` are secret everywhere, besides the usual ones."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = frozenset(name.strip().lower() for name in names)
        self._name_parts = (*_NAME_PARTS, *filter(None, self.names))
        self._words = (*self._name_parts, *_FORM_STARTS, "%", "\\u00")  # most events have none

    def text(self, text: str, *, cut: bool = False, after: str = "") -> str:
        """`cut` says that this is only the start of a text, which may end inside a secret. Likewise
        a secret may have begun in `after`, which is what came just before it."""
        whole, done = after + text, len(after)
        parts: list[str] = []
        for start, end, mask in self.find(whole, cut=cut):
            if end > done:
                parts += (whole[done:start], mask)
                done = end
        return "".join(parts) + whole[done:]

    def data(self, data: bytes | bytearray, *, cut: bool = False, after: bytes = b"") -> bytes:
        masked = self.text(data.decode("latin-1"), cut=cut, after=after.decode("latin-1"))
        return masked.encode("latin-1")

    def find(self, text: str, *, cut: bool = False) -> list[Secret]:
        """The secrets in order, with no overlap."""
        if not any(map(text.lower().__contains__, self._words)):
            return []
        size = len(text)
        if cut:
            text += _LOST_END + "@" * bool(_CUT_IN_PASSWORD.search(text[-500:]))
        merged: list[Secret] = []
        for start, end, mask in sorted(self._search(text, _ESCAPE_DEPTH)):
            if merged and start < merged[-1].end:
                merged[-1] = merged[-1]._replace(end=min(max(end, merged[-1].end), size))
            elif start < min(end, size):
                merged.append(Secret(start, min(end, size), mask))
        return merged

    def is_secret_field(self, name: str) -> bool:
        """For the name of a header, a query key or a form's field."""
        return len(name) > _LONGEST_FIELD_NAME or _is_named(_FIELD_NAME, name) or self._given(name)

    def is_secret_member(self, name: str, value: str) -> bool:
        """For a key and its text in JSON."""
        random = self._random_at(name, value, 0)
        return bool(value) and (self._is_sure(name) or (random is not None and random[0] == value))

    def _given(self, name: str) -> bool:
        return name.lower() in self.names or _spellings(name)[1] in self.names

    def _is_sure(self, name: str) -> bool:
        return len(name) <= _LONGEST_NAME and (_is_named(_SURE_NAME, name) or self._given(name))

    def _random_at(self, name: str, text: str, start: int) -> re.Match[str] | None:
        """The value that starts here, if its name may be a secret's and it looks random."""
        if len(name) > _LONGEST_NAME or not _is_named(_UNSURE_NAME, name):
            return None
        value = _RANDOM.match(text, start)
        if not value or _is_named(_LOOKUP, name):
            return None
        return None if name.lower().endswith("key") and _ID.fullmatch(value[0][:200]) else value

    def _search(self, text: str, depth: int) -> Iterator[Secret]:
        lower = text.encode("ascii", "replace").decode().lower()  # of the same length
        place = 0
        for start in _places(lower, _FORM_STARTS):
            if start < place:
                continue
            if form := _FORM.match(text, start):
                yield Secret(*form.span(form.lastindex or 0))
                place = form.end()
            elif start and (secret := _behind_its_length(text, start)):
                yield secret
                place = secret.end
        place = 0
        for start in _name_starts(lower, self._name_parts):
            if start >= place and (named := _NAMED.match(text, start)):
                for secret in self._values_of(named):
                    yield secret
                    place = secret.end
        place = 0
        while part := _FORM_PART.search(text, place):
            place = part.end()
            if self.is_secret_field(part[1]) and (end := _FORM_PART_END.search(text, place)):
                yield Secret(place, place := end.start())
        if depth and _ESCAPE.search(text):
            yield from self._behind_escapes(text, depth - 1)

    def _behind_escapes(self, text: str, depth: int) -> Iterator[Secret]:
        """The secrets that show once `%22` and `\\u0022` are read, at their places in `text`."""
        plain = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
        if secrets := [*self._search(plain, depth)]:
            escapes = [*_ESCAPE.finditer(text)]
            saved = [0, *accumulate(len(escape[0]) - 1 for escape in escapes)]
            places = [escape.start() - saved[n] for n, escape in enumerate(escapes)]
            for start, end, mask in secrets:
                start, end = (place + saved[bisect_left(places, place)] for place in (start, end))
                # A plain quote belongs to the string that holds the escapes, and has to stay.
                if quote := _DOUBLE_QUOTE.search(text, max(start - 1, 0), end + 1):
                    end = quote.start()
                # A masked number gains quotes, which may need an escape here.
                yield Secret(start, end, REDACTED if mask == REDACTED else "0")

    def _values_of(self, named: re.Match[str]) -> Iterator[Secret]:
        """The secrets in the value that follows a name."""
        text, start = named.string, named.end()
        name, name_quote, sign = named.groups()
        before = text[named.start() - 1] if named.start() else "&"
        in_form = sign == "=" and before in "?&;#" and self.is_secret_field(name)
        if in_form and (field := _FIELD_VALUE.match(text, start)):
            yield Secret(*field.span())
            return
        if len(name) > _LONGEST_NAME:
            return
        sure = self._is_sure(name)
        if not sure and not _is_named(_UNSURE_NAME, name):
            return
        if sign == ">":
            if sure and before == "<" and (element := _ELEMENT_TEXT.match(text, start)):
                yield Secret(*element.span(1))
        elif opening := _OPENING.match(text, start):
            start, quote = opening.end(), opening[2]
            if quote != name_quote and _AFTER_A_STRING.match(text, start):
                return  # the quote ends the string that the name is in
            if sure:
                yield from _strings(text, start, quote, is_list=bool(opening[1]))
            elif random := self._random_at(name, text, start):
                yield Secret(*random.span())
        elif name_quote:
            if sure and (number := _NUMBER.match(text, start)):
                yield Secret(*number.span(1), f"{name_quote}{REDACTED}{name_quote}")
        elif not sure:
            if random := self._random_at(name, text, start + text.startswith(" ", start)):
                yield Secret(*random.span())
        elif name.lower().endswith("cookie"):
            if cookies := _COOKIES.match(text, start):
                yield Secret(*cookies.span(1))
        elif (bare := _BARE_VALUE.match(text, start)) and not (
            sign == ":" and _PROSE.fullmatch(bare[1])
        ):
            yield Secret(*bare.span(1))


def _behind_its_length(text: str, start: int) -> Secret | None:
    """Protobuf and MessagePack put a string's length before it, which may read as a letter."""
    size = ord(text[start - 1])
    if size > ord("z") or not (form := _FORM.match(text[start : start + size + 1])):
        return None
    was_cut = text.endswith(_LOST_END) and start + form.end() > len(text) - len(_LOST_END)
    return Secret(start, start + form.end()) if form.end() == size or was_cut else None


def _places(text: str, words: Iterable[str]) -> Iterator[int]:
    """Where any of the words stands, in order."""
    found = (re.finditer(re.escape(word), text) for word in words if word in text)
    return merge(*(map(re.Match.start, matches) for matches in found))


def _name_starts(text: str, parts: Iterable[str]) -> Iterator[int]:
    """The start of each name that holds one of the parts, or stands right before one."""
    last = 0
    for place in _places(text, parts):
        before = text[last:place].rstrip(_NAME_LETTERS)
        if before or not last:  # or else it is the same name again
            yield last + len(before)
        last = place


def _strings(text: str, start: int, quote: str, *, is_list: bool) -> Iterator[Secret]:
    """The string that starts here, and those after it if it is the first of a list."""
    while True:
        yield Secret(start, end := _string_end(text, start, quote))
        if not is_list or not (item := _NEXT_ITEM.match(text, end)):
            return
        start = item.end()


def _string_end(text: str, start: int, quote: str) -> int:
    """Where a string ends, or the line or the string that it is in.

    Each level of JSON inside a JSON string doubles the backslashes and adds one before a quote, so
    the opening `quote` tells how many an ending has.
    """
    for mark in _QUOTE.finditer(text, start):
        slashes = len(mark[1])
        own = (slashes ^ (slashes + 1)) >> 1  # the others are escaped backslashes
        if mark[2] == quote[-1] and own < len(quote):
            return mark.start(2) - own
        if mark[2] not in (quote[-1], "'"):
            return mark.start()
    return len(text)
