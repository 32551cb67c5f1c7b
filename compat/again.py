"""Serves each saved finding, to see that the client goes wrong as the report says."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sse_chaos.profiles import parse_profile
from sse_chaos.search.subjects.client import Client
from sse_chaos.server import Proxy, Settings
from sse_chaos.server.scopes.tags import ROOT

_TRIES = 3  # on a busy machine, a client may read past a cut
_HANG_SECONDS, _MOST_SECONDS = 20, 90


async def fail_again(argv: Sequence[str], findings: list[dict[str, Any]]) -> list[bool]:
    """For each finding, whether its file gives the same exit status and output, or a hang."""
    async with Proxy(Settings(port=0)) as proxy:

        async def fails(number: int, finding: dict[str, Any]) -> bool:
            hangs = finding["exitCode"] is None  # then its output depends on how long it is left
            seconds = _HANG_SECONDS if hangs else _MOST_SECONDS
            reported = finding["exitCode"], finding["actualOutput"]
            profile = parse_profile(Path(finding["profile"]).read_bytes())
            for attempt in range(_TRIES):
                scope = proxy.scopes.put(f"finding-{number}-{attempt}", profile)
                url = f"{proxy.url}{ROOT}/s/{scope.id}"
                outcome = await Client(argv).run(url, partial(asyncio.sleep, seconds))
                got = outcome.exit_code, outcome.output
                if scope.exchanges and (outcome.hung if hangs else got == reported):
                    return True
            return False

        return await asyncio.gather(*(fails(*each) for each in enumerate(findings)))
