"""Claims: how scopes get requests that carry no tag, by a text in them or by taking them all."""

import json
import re
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

from sse_chaos.core.rules.selectors import Request
from sse_chaos.server.errors import HttpError
from sse_chaos.server.pacing import paced
from sse_chaos.server.scopes.changes import Changes

# Each slice ends before a `%`, so that no escape is cut.
_SLICE = re.compile(rb".{1,4096}[^%]*", re.DOTALL)
TURN_SECONDS = 10.0  # less than a client waits for an answer


class Claims:
    """Every scope's claim. No claim holds another, so a text names one scope."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}  # by scope id, as is the next
        self._spellings: dict[str, set[bytes]] = {}  # plain, and as JSON escapes it
        self.of_the_rest: str | None = None  # the scope that gets what no text claims
        self._turns = Changes()

    def __len__(self) -> int:
        return len(self._texts)

    async def wait_for_turn(self, scope_id: str) -> None:
        """Returns once no other scope claims all requests, or has waited long enough."""
        await self._turns.until(lambda: self.of_the_rest in (None, scope_id), 1000 * TURN_SECONDS)

    def check(self, scope_id: str, claim: str | bool | None) -> None:
        if claim is True and self.of_the_rest not in (None, scope_id):
            message = (
                f"scope {self.of_the_rest!r} claims all untagged requests; ask again once its test"
                " has ended, or reset it"
            )
            raise HttpError(409, "claim_busy", message)
        if not isinstance(claim, str):
            return
        for other_id, other in self._texts.items():
            if other_id != scope_id and (claim in other or other in claim):
                raise HttpError(
                    409,
                    "claim_conflict",
                    f"the claim holds, or is held by, that of scope {other_id!r}; use a longer,"
                    " random text",
                )

    def set(self, scope_id: str, claim: str | bool | None) -> None:
        if claim is True:
            self.of_the_rest = scope_id
        elif self.of_the_rest == scope_id:
            self.of_the_rest = None
            self._turns.notify()
        if not isinstance(claim, str):
            self._texts.pop(scope_id, None)
            self._spellings.pop(scope_id, None)
        else:
            escaped = (json.dumps(claim, ensure_ascii=only)[1:-1] for only in (True, False))
            self._texts[scope_id] = claim
            self._spellings[scope_id] = {spelling.encode() for spelling in (claim, *escaped)}

    async def claimant(self, request: Request) -> str | None:
        """The scope whose claim the request holds, plain or escaped for a URL, a form or JSON.

        Many claims and a large body take seconds, so other streams get turns meanwhile.
        """
        async for scope_id in paced(self._search(request)):
            if scope_id in self._texts:
                return scope_id
        return None

    def _search(self, request: Request) -> Iterator[str | None]:
        """Yields a scope's id for each find, and None after every other short step."""
        texts = {request.target.encode(errors="surrogateescape"), request.body}
        forms = {text.replace(b"+", b" ") for text in texts if b"+" in text}
        for escaped in forms | {text for text in texts if b"%" in text}:
            slices = []
            for piece in _SLICE.finditer(escaped):
                slices.append(unquote_to_bytes(piece[0]))
                yield None
            texts.add(b"".join(slices))
        for scope_id, spellings in [*self._spellings.items()]:
            for spelling in spellings:
                for text in texts:
                    yield scope_id if spelling in text else None
