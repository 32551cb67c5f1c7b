"""Users keep seeds, so a profile must do what it did in the first release."""

from pathlib import Path

from tests.core.stream.release_cases import digest


def test_random_profiles_give_the_bytes_and_logs_of_the_release():
    digests = Path(__file__).with_name("release_digests.txt").read_text().split()
    assert len(digests) == 1000
    assert [case for case, wanted in enumerate(digests) if digest(case) != wanted] == []
