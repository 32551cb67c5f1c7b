"""Calls made up from the control API's own OpenAPI document get no 500, and answers that fit it."""

import re
import subprocess
import sys

import pytest

from tests.survival.rig import sized

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
)
# A long wait is a valid call, but a dull one.
NO_WAIT = '[parameters]\n"query.waitMs" = 0\n"body.waitMs" = 0\n'
KNOWN_IDS = '"query.scope" = "default"\n"path.id" = "1"\n'


@pytest.mark.parametrize(
    ("config", "flags"),
    [(NO_WAIT, []), (NO_WAIT + KNOWN_IDS, ["--exclude-operation-id=reset"])],
    ids=["any scope", "a scope with a stream"],
)
async def test_schemathesis_finds_nothing(capped, tmp_path, figure, config, flags):
    proxy = capped()
    await proxy.put({"fault": "split"}, fixtures=[{"events": [{"data": "one"}]}])
    await proxy.fetch()
    (tmp_path / "schemathesis.toml").write_text(config)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{proxy.url}/__chaos/openapi.json"]
    command += ["--seed=1", "--generation-database=none", "--phases=fuzzing", "--mode=all"]
    command += [f"--max-examples={sized(10, 200)}", f"--checks={','.join(CHECKS)}"]
    command += ["--suppress-health-check=all", "--request-timeout=30", "--no-color", *flags]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    figure(calls=int(re.search(r"(\d+) generated", run.stdout)[1]))
