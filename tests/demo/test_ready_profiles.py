import contextlib
import re
from pathlib import Path

import httpx
import pytest
import yaml

from sse_chaos.demo.app import STATIC

ROOT = Path(__file__).parents[2]
FILES = sorted((ROOT / "configs").glob("*.yaml"))
MANUAL = (ROOT / "docs" / "demo.md").read_text()
RESUMING = {"Authorization": "Bearer old", "Last-Event-ID": "0"}


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_ready_profile_is_seeded_explained_and_not_tied_to_the_demo(file):
    text = file.read_text()
    assert text.startswith("# yaml-language-server: $schema=profile.schema.json\n# Finds ")
    assert "seed" in yaml.safe_load(text)
    assert "urlPattern" not in text
    assert f"`{file.stem}`" in MANUAL


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_ready_profile_fires_on_a_provider_stream_too(file, chaos):
    text = "Voilà " + "one more word " * 10
    fixture = {"llm": {"dialect": "anthropic", "text": text}}
    if file.stem == "idle-cut":
        fixture["end"] = "open"
    rules = chaos.inject({"extends": file.stem, "fixtures": [fixture]})["rules"]

    with contextlib.ExitStack() as streams:
        for _ in range(2):  # the second is the reconnect that `replay` waits for
            url = f"{chaos.url}/v1/messages"
            stream = httpx.stream("POST", url, headers=RESUMING, trust_env=False, timeout=30)
            with contextlib.suppress(httpx.NetworkError):  # some profiles fail the request itself
                streams.enter_context(stream)
            chaos.wait_for(timeout=30)
        for rule in rules:
            chaos.wait_for(rule=rule["name"], timeout=30)
        chaos.assert_applied()  # it waits for a reset that is on its way, before the client leaves
    assert all(rule["matched"] for rule in chaos.profile()["rules"])


def test_the_manual_pairs_each_bug_with_its_profile():
    switches = (STATIC / "switches.js").read_text()
    in_page = re.findall(r'"([a-z-]+)": \{[^}]*profile: "([a-z0-9-]+)"', switches)
    in_manual = re.findall(r"^\| `([a-z0-9-]+)` \|.*\| `([a-z-]+)` \|$", MANUAL, re.M)
    assert in_page == [(bug, profile) for profile, bug in in_manual]
    assert {profile for _, profile in in_page} <= {file.stem for file in FILES}
    assert len(in_page) == switches.count("profile:")
