"""What is wrong with a profile, said so that a person can act on it."""

from typing import NamedTuple

from pydantic import ValidationError

from sse_chaos.core.faults import FAULTS
from sse_chaos.core.profile.chaos_maker import RULE_KEYS, SECTIONS
from sse_chaos.core.redaction import TextRedaction
from sse_chaos.core.values import MOST_MISTAKES, Model, nearest

Path = tuple[str | int, ...]

_REWORDED = {
    "missing": "is required",
    "model_type": "should be a map of keys and values",
    "model_attributes_type": "should be a map of keys and values",
    "dict_type": "should be a map of keys and values",
    "list_type": "should be a list",
    "too_short": "should not be empty",
    "string_too_short": "should not be empty",
    "string_type": "should be text",
    "bool_parsing": "should be true or false",
    "bool_type": "should be true or false",
    "int_parsing": "should be a whole number",
    "int_type": "should be a whole number",
    "int_from_float": "should be a whole number",
    "float_parsing": "should be a number",
    "float_type": "should be a number",
}


class Problem(NamedTuple):
    """One mistake in a profile, and where it is."""

    message: str
    path: Path = ()
    line: int | None = None

    @property
    def key(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step[:100]}" for step in self.path)
        key = "".join(steps).removeprefix(".")
        return key if key.isprintable() else ascii(key)


class ProfileError(ValueError):
    """Every problem of one profile, up to a hundred."""

    def __init__(self, problems: list[Problem] | str, source: str = "profile") -> None:
        self.problems = [Problem(problems)] if isinstance(problems, str) else problems
        del self.problems[MOST_MISTAKES:]
        self.source = source
        super().__init__(problems, source)

    def __str__(self) -> str:
        text = "\n".join(
            f"{self.source}{f':{problem.line}' if problem.line else ''}: "
            f"{f'{problem.key}: ' if problem.path else ''}{problem.message}"
            for problem in self.problems
        )
        return TextRedaction().text(text)


def problems_of(error: ValidationError) -> list[Problem]:
    problems = []
    for found in error.errors(include_url=False)[:MOST_MISTAKES]:
        kind, value, path = found["type"], found["input"], found["loc"]
        if path[-1:] == ("[key]",) and kind != "extra_forbidden":
            path = path[:-1]  # pydantic's mark for a bad key, which a profile may use as a key too
        if path[:1] == ("rules",):
            path = path[:2] + path[3:]  # pydantic names the fault after a rule's number
        if kind == "extra_forbidden":
            message = _unknown_key(str(path[-1]), value, top=len(path) == 1)
        elif kind == "value_error":
            message = found["msg"].removeprefix("Value error, ")
        elif kind == "union_tag_invalid":
            path, fault = (*path, "fault"), found["ctx"]["tag"][:100]
            message = f"{fault!r} is not a fault; {nearest(fault, sorted(FAULTS))}"
        elif kind == "union_tag_not_found":
            message = f"a rule is a map with a 'fault', one of: {', '.join(sorted(FAULTS))}"
        else:
            message = _REWORDED.get(kind) or found["msg"].removeprefix("Input ")
            if isinstance(value, str | int | float):
                message += f", not {repr(value)[:100]}"
        problems.append(Problem(message, path))
    return problems


def _unknown_key(key: str, owner: type[Model], *, top: bool) -> str:
    if owner in FAULTS.values():
        if key in RULE_KEYS:
            return f"chaos-maker's {key!r} is not supported; {RULE_KEYS[key]}"
        if takers := [fault for fault, rule in FAULTS.items() if key in rule.all_keys()]:
            return f"unknown key; it is an option of {', '.join(takers)}, not of this fault"
    elif top and key in SECTIONS:
        return f"the section {key!r} is not supported; {SECTIONS[key]}"
    return f"unknown key; {nearest(key, owner.all_keys())}"
