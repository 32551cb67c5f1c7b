"""What users stored with a release works in every later one.

Each folder is named for the commit that wrote its files: a recording, a finding of `check`, and the
log and frozen profile of two requests under `profile.yaml`. `answers.json` has what that commit
answered to two requests under each profile. Never edit them; add a folder for each release.
"""

import json
from pathlib import Path

import pytest

from sse_chaos.profiles import load_profile
from sse_chaos.server import Proxy, Settings
from tests.support.driver import Driver

HERE = Path(__file__).parent
PROFILES = sorted(path.relative_to(HERE).as_posix() for path in HERE.glob("*/*.yaml"))


async def answers_under(path, **keys):
    async with Proxy(Settings(port=0, profile=load_profile(path), **keys)) as running:
        answers = [await Driver(running.url).fetch("/chat") for _ in range(2)]
    return [[answer.status, answer.body.decode("latin-1"), answer.ending] for answer in answers]


@pytest.mark.parametrize("name", PROFILES)
async def test_a_profile_gives_the_answers_that_it_gave_then(name):
    path = HERE / name
    wanted = json.loads(path.with_name("answers.json").read_bytes())[path.name]
    assert await answers_under(path) == wanted


@pytest.mark.parametrize("folder", ["a265305", "a365236"])
async def test_a_log_is_kept_and_gains_the_same_entries_again(folder, tmp_path):
    (log := tmp_path / "log").write_bytes(before := (HERE / folder / "log.jsonl").read_bytes())
    await answers_under(HERE / folder / "profile.yaml", log_file=log)
    assert log.read_bytes().startswith(before)
    entries = [json.loads(line) | {"timestamp": 0} for line in log.read_bytes().splitlines()]
    count = before.count(b"\n")
    for old, new in zip(entries[:count], entries[count:], strict=True):
        assert new | {"detail": {key: new["detail"][key] for key in old["detail"]}} == old
