"""Text as the page judge compares it: words alone, so that spacing, punctuation, Markdown, a
cursor, and whatever has a digit in it make no difference."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

Words = tuple[str, ...]

LONG = 12  # so many letters in a row are in two texts by no accident
_PHRASE = 4
_NUMBERED = re.compile(r"(?<![A-Za-z0-9_-])[A-Za-z_-]*+[0-9][A-Za-z0-9_-]*+")
_ALONE = "\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\U0001f300-\U0001faff"  # each is a word
_WORD = re.compile(rf"[{_ALONE}]|[^\W\d_{_ALONE}]+")

# Words only ever add to what a difference from the clean run shows, so other languages lose
# nothing but `needless_error`, where an alert's role has to do.
FAILURE = re.compile(
    r"error|exception|\bfail|\bbroke|\blost\b|missing|wrong|interrupt|incomplete|unable"
    r"|could\s?n.?t|could not|cannot|can.t\b|timed? ?out|disconnect|offline|unavailable|abort",
    re.IGNORECASE,
)
RETRY = re.compile(r'button "\W*(retry|try again|resume|reconnect|regenerate)\b', re.IGNORECASE)
STOP = re.compile(r"button .*\b(stop|cancel|abort)", re.IGNORECASE)
# A whole line that tells with no word: a badge, or a status code.
BADGE = re.compile(r"\W*([!‼⁉×]|[A-Za-z_-]*[45]\d\d)\W*")  # noqa: RUF001
_AGE = re.compile(
    r"\b(just now|now|((about|less than) )?(a few |an? |\d+ ?)?[a-z]+\.? ago)\b", re.IGNORECASE
)


@lru_cache(maxsize=4096)
def words(text: str) -> Words:
    return tuple(_WORD.findall(_NUMBERED.sub(" ", text).casefold()))


def squeeze(text: str) -> str:
    return "".join(words(text))


def ageless(text: str) -> str:
    """Squeezed, and the same for "Sent just now" as for "Sent a minute ago"."""
    return squeeze(_AGE.sub("ago", text))


def phrases(among: Words) -> Counter[Words]:
    """How often each run of a few words occurs."""
    return Counter(among[n : n + _PHRASE] for n in range(len(among) - _PHRASE + 1))


class Stretch(NamedTuple):
    """Neighbouring words of a line."""

    words: Words
    found: bool  # they stand together in the corpus too

    @property
    def text(self) -> str:
        return "".join(self.words)

    @property
    def is_long(self) -> bool:
        return self.found and len(self.text) >= LONG


class Corpus:
    """Some texts, in which to find those of a page."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._text = " ".join(dict.fromkeys(map(squeeze, texts)))
        self._known: dict[str, list[Stretch]] = {}

    def __contains__(self, squeezed: str) -> bool:
        return squeezed in self._text

    def stretches(self, line: str) -> list[Stretch]:
        """Cuts the line into the longest pieces that the corpus has, and words that it lacks."""
        if line not in self._known:
            self._known[line] = self._cut(words(line))
        return self._known[line]

    def has_much_of(self, line: str) -> bool:
        return any(stretch.is_long for stretch in self.stretches(line))

    def _cut(self, line: Words) -> list[Stretch]:
        stretches, start = [], 0
        while start < len(line):
            stop, at, size = start, 0, 0
            while stop < len(line):
                if not self._text.startswith(line[stop], at + size):
                    at = self._text.find("".join(line[start : stop + 1]), at)
                    if at < 0:
                        break
                size += len(line[stop])
                stop += 1
            stretches.append(Stretch(line[start : max(stop, start + 1)], stop > start))
            start = max(stop, start + 1)
        return stretches
