"""The manual's profiles load, its commands exist, its code is real and its links lead somewhere."""

import json
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import click
import pytest
import yaml

from compat.clients import CLIENTS
from scripts import fault_reference
from sse_chaos.cli import cli
from sse_chaos.core.profile import FixtureFile, ProfileLimits, build
from sse_chaos.profiles import load_profile, ready_profiles
from sse_chaos.server.control.routes import DOCUMENTED
from tests.support.recipes import opening_profile, recipe_profile

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, *languages):
    found = re.findall(r"^( *)```(\w*)\n(.*?)^\1```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [textwrap.dedent(text) for _, language, text in found if language in languages]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def unindented(text):
    return re.sub(r"(?m)^ +", "", text)


def shell(script, **keys):
    return subprocess.check_output(["bash", "-e"], input=script, text=True, **keys)


def any_file(name):
    har = ROOT / "tests/server/capture/saved/playwright/playwright.har"
    return FixtureFile(har.read_bytes() if name.endswith(".har") else b"", False)


def check_command(words):
    """Parses it as the program would, but needs none of the files that it names."""
    if words[0].startswith("-"):
        assert words[0] in ("--help", "--version")
        return
    command = cli.get_command(None, words[0])
    assert command is not None, words
    given, left, _ = command.make_parser(click.Context(command)).parse_args(words[1:])
    assert not left, words
    for parameter in command.params:
        value = given.get(parameter.name)
        if isinstance(value, str) and isinstance(parameter.type, click.Choice | click.IntRange):
            parameter.type.convert(value, parameter, None)
        if isinstance(value, str) and parameter.name == "profile" and not Path(value).suffix:
            assert value in ready_profiles(), words


@every_page
def test_profiles_load(page):
    for text in blocks(page, "yaml"):
        if re.match(r"# \S+\.ya?ml\n", text) and "fault:" not in text:
            assert isinstance(yaml.safe_load(text), dict | list)  # another program's file
        else:
            build(text.encode(), ProfileLimits(), load_profile, any_file)


@every_page
def test_commands_exist_with_their_flags(page):
    targets = re.search(r"\.PHONY: (.*)", (ROOT / "Makefile").read_text())[1].split()
    scripts = json.loads((ROOT / "package.json").read_text())["scripts"]
    commands = blocks(page, "sh")
    for text in commands:
        subprocess.run(["bash", "-n"], input=text.encode(), check=True)
        for line in text.replace("\\\n", " ").splitlines():
            if found := re.match(r"(?:\w+=\S+ )*(?:\S*/)?sse-chaos (.*?)(?: [|>&].*)?$", line):
                check_command(shlex.split(found[1], comments=True))
    for text in [*commands, *re.findall(r"`([^`\n]+)`", prose(page))]:
        assert set(re.findall(r"(?m)^make ([a-z]+)", text)) <= set(targets)
        assert set(re.findall(r"(?m)^npm run ([\w:]+)", text)) <= set(scripts)


@every_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose(target))
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    ("page", "language", "files"),
    [
        ("README.md", "ts", "sse_chaos/demo/starter/chat.spec.ts"),
        ("README.md", "text", "docs/hunt.md"),
        ("docs/architecture.md", "python", "sse_chaos/core/faults/drop.py"),
        ("docs/fixtures.md", "python", "examples/pytest/test_agent.py"),
        ("docs/pytest.md", "python", "examples/pytest/test_*.py"),
    ],
)
def test_code_is_an_excerpt(page, language, files):
    """Other tests run the files."""
    sources = [unindented(file.read_text()) for file in ROOT.glob(files)]
    excerpts = [*map(unindented, blocks(ROOT / page, language))]
    assert excerpts
    assert [text for text in excerpts if not any(text in source for source in sources)] == []


def test_the_readmes_check_of_a_client_names_a_published_clients_adapter():
    """tests/search/commands/test_published_clients.py checks that client."""
    [adapter] = re.findall(r"check -- python compat/python/(\S+) \{url\}", PAGES[0].read_text())
    assert adapter == next(c.adapter for c in CLIENTS if c.package == "sseclient-py")


def test_the_conversation_is_the_one_that_the_agent_example_runs():
    profile = (ROOT / "examples/pytest/conversation.yaml").read_text()
    assert profile in blocks(ROOT / "docs/fixtures.md", "yaml")


def test_the_architecture_page_names_files_that_exist():
    names = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text())
    files = [
        f"/{p.relative_to(ROOT)}" for d in ("sse_chaos", "tests") for p in (ROOT / d).rglob("*.py")
    ]
    assert names
    assert [name for name in names if not any(file.endswith(f"/{name}") for file in files)] == []


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in (ROOT / "docs").glob("*.md")}


def test_the_reference_of_faults_is_up_to_date():
    assert fault_reference.PAGE.read_text() == fault_reference.page(), "run `make generated`"


def test_every_route_is_in_the_manual():
    text = (ROOT / "docs/control-api.md").read_text()
    assert [r.path for r in DOCUMENTED if f"`{r.method} {r.path}`" not in text] == []


def test_the_control_apis_walk_through_runs(serve):
    [text] = blocks(ROOT / "docs/control-api.md", "sh")
    script = text.replace("http://127.0.0.1:8080", serve(command="demo").url)
    output = shell(script)
    assert (output.count("event: token"), output.count('"sse:close"')) == (3, 1)


async def test_the_profile_among_the_concepts_does_what_the_page_says(proxy, upstream):
    [profile] = blocks(ROOT / "docs/concepts.md", "yaml")
    upstream.streams(b"event: token\ndata: word\n\n" * 5)
    await proxy.ok("PUT", "/profile", profile)
    first, retry = await proxy.fetch("/chat"), await proxy.fetch("/chat")
    assert (first.body.count(b"word"), first.ending) == (3, "reset")
    assert (retry.body.count(b"word"), retry.ending) == (5, "clean")


def test_the_commands_that_try_a_profile_run(tmp_path):
    page = ROOT / "docs/profiles.md"
    (tmp_path / "profile.yaml").write_text(blocks(page, "yaml")[0])
    (tmp_path / "stream.sse").write_text("event: progress\ndata: running\n\n" * 5)
    [script] = blocks(page, "sh")
    program = f"{shlex.quote(sys.executable)} -m sse_chaos"
    output = shell(script.replace("sse-chaos", program), cwd=tmp_path)
    assert output.count("data: running") == 6
    assert json.loads((tmp_path / "profile.schema.json").read_text())["title"] == "Profile"


def test_a_recipe_runs_by_hand(serve, tmp_path):
    (tmp_path / "stream.yaml").write_bytes(opening_profile("jobs"))
    (tmp_path / "recipe.yaml").write_bytes(recipe_profile("jobs", "the_job_fails"))
    start, script = blocks(ROOT / "docs/recipes.md", "sh")
    proxy = serve(*shlex.split(start)[2:], cwd=tmp_path)
    output = shell(script.replace("http://127.0.0.1:8080", proxy.url), cwd=tmp_path)
    assert re.findall(r"event: (\w+)", output) == ["progress", "progress", "error"]
