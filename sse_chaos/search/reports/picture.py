"""A page as its observer drew it, made into an SVG with its secrets masked."""

import base64
import zlib
from html import escape
from itertools import accumulate, pairwise
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from sse_chaos.core.judges.page.seen import Frame
from sse_chaos.printable import printable
from sse_chaos.server.capture.redaction import Redaction


class _Row(NamedTuple):
    x: float
    y: float
    width: float  # 0 if it is not known
    start: int
    end: int


class _Writing(BaseModel):
    piece: int
    style: str
    rows: list[_Row]


class _Drawing(BaseModel):
    width: int
    height: int
    ground: str
    pieces: list[str]  # joined, they are the page's text
    shapes: list[tuple[tuple[int, int, int, int], float, str | _Writing]]  # clip, opacity, shape


class Picture(NamedTuple):
    caption: str
    svg: str

    @property
    def url(self) -> str:
        """For an <img>, in which no SVG can run a script or load anything."""
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()


def draw(caption: str, frame: Frame, redaction: Redaction) -> Picture | None:
    try:
        drawing = _Drawing.model_validate_json(zlib.decompress(frame.picture))
    except (ValidationError, zlib.error):
        return None
    pieces = dict(enumerate(_masked(drawing.pieces, redaction)))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {drawing.width} {drawing.height}">',
        f'<rect width="100%" height="100%" fill="{escape(drawing.ground)}"/>',
    ]
    for (x, y, width, height), opacity, shape in drawing.shapes:
        place = f'x="{x}" y="{y}" width="{width}" height="{height}"'
        if isinstance(shape, str):
            inside = redaction.text(shape)
        else:
            inside = _write(shape, pieces.get(shape.piece, ""))
        parts.append(f'<svg {place} viewBox="{x} {y} {width} {height}" opacity="{opacity}">')
        parts.append(f"{inside}</svg>")
    return Picture(caption, "".join(parts) + "</svg>")


def _masked(pieces: list[str], redaction: Redaction) -> list[str]:
    """A secret's letters are replaced one for one, so that the rows stay where they were."""
    whole, starts = "".join(pieces), [0, *accumulate(map(len, pieces))]
    letters = list(whole)
    # In the whole, a secret may have run into the word before it.
    for at, text in ((0, whole), *zip(starts, pieces, strict=False)):
        for secret in redaction.find(text):
            letters[at + secret.start : at + secret.end] = "•" * (secret.end - secret.start)
    return ["".join(letters[start:end]) for start, end in pairwise(starts)]


def _write(writing: _Writing, piece: str) -> str:
    texts = []
    for x, y, width, start, end in writing.rows:
        text = printable(" ".join(piece[start:end].split()))
        fitted = f' textLength="{width}" lengthAdjust="spacingAndGlyphs"' if width else ""
        texts.append(
            f'<text x="{x}" y="{y}"{fitted} dominant-baseline="central">{escape(text)}</text>'
        )
    return f'<g style="{escape(writing.style)}">{"".join(texts)}</g>'
