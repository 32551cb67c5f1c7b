"""Brings profiles that an earlier release wrote up to date."""

import re
from itertools import accumulate

from sse_chaos.core.profile.schema import ProfileDocument
from sse_chaos.core.rules.rule import Rule

_NUMBERED = re.compile(r"(.+?)((?:\.[0-9]+){1,20})")
_NEVER_FROZEN = ("probability", "limit", "every_nth", "first_n", "after_n", "frozen_from")


def with_origins(written: ProfileDocument) -> ProfileDocument:
    """Frozen profiles of 0.1.0 have no `frozenFrom`, and are known by their whole shape: a seed,
    and only rules that have a numbered name and an `attempt`, and leave nothing to chance."""
    origins = [*map(_origins, written.rules)]
    if written.seed is None or written.given("extends", "sse") or not all(origins):
        return written
    pairs = zip(written.rules, origins, strict=True)
    rules = [rule.model_copy(update={"frozen_from": names}) for rule, names in pairs]
    return written.model_copy(update={"rules": rules})


def _origins(rule: Rule) -> list[str]:
    """`gate.1.2` was frozen from `gate.1`, and that perhaps from `gate`."""
    numbered = _NUMBERED.fullmatch((rule.name or "")[:1000])
    if numbered is None or rule.attempt is None or rule.given(*_NEVER_FROZEN):
        return []
    return [*accumulate([numbered[1], *numbered[2].split(".")[1:-1]], "{}.{}".format)]
