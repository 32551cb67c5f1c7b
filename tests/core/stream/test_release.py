"""Users keep seeds, so a profile must do what it did in the first release."""

import hashlib
from pathlib import Path

from sse_chaos.core.choosing.ruleset import Ruleset
from sse_chaos.profiles import parse_profile
from tests.core.stream.release_cases import digest
from tests.support.offline import run_with, tokens


def test_random_profiles_give_the_bytes_and_logs_of_the_release():
    digests = Path(__file__).with_name("release_digests.txt").read_text().split()
    assert len(digests) == 1000
    assert [case for case, wanted in enumerate(digests) if digest(case) != wanted] == []


def test_a_profile_that_the_release_froze_gives_the_bytes_that_it_gave_there():
    profile = parse_profile(Path(__file__).with_name("release_frozen.yaml").read_bytes())
    outcome = run_with(Ruleset(profile.rules, 2), tokens(*range(60)))
    assert hashlib.sha256(outcome.data).hexdigest().startswith("060f71821e26b21e")
    assert outcome.end.how == "reset"
