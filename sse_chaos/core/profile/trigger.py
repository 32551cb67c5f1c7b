"""Reads the rule of a trigger, which acts at once and so has no event to select or count."""

from typing import Any

from pydantic import ValidationError

from sse_chaos.core.faults import FAULTS
from sse_chaos.core.profile.problems import Problem, ProfileError, problems_of
from sse_chaos.core.rules.rule import COUNTING_KEYS, TriggerRule
from sse_chaos.core.rules.selectors import EVENT_KEYS
from sse_chaos.core.values import word

TRIGGERS: dict[str, type[TriggerRule]] = {
    fault: rule for fault, rule in FAULTS.items() if issubclass(rule, TriggerRule)
}


def build_trigger(keys: dict[str, Any]) -> TriggerRule:
    try:
        fault = word(keys.get("fault"), sorted(TRIGGERS))
    except ValueError:
        message = f"a trigger's fault is one of: {', '.join(sorted(TRIGGERS))}"
        raise ProfileError([Problem(message, ("fault",))]) from None
    try:
        rule = TRIGGERS[fault].model_validate(keys | {"fault": fault})
    except ValidationError as error:
        raise ProfileError(problems_of(error)) from None
    useless = rule.given("attempt", "moment", *sorted(EVENT_KEYS | COUNTING_KEYS))
    useless += ["probability"] * (rule.probability < 1)
    if useless:
        message = "a trigger acts now, on streams that its request selectors match; use a profile"
        raise ProfileError([Problem(message, (key,)) for key in useless])
    return rule
