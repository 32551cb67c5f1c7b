import pytest
from click.testing import CliRunner

from sse_chaos.cli import cli


def test_it_writes_the_starter_in_a_new_folder(tmp_path):
    assert CliRunner().invoke(cli, ["init", str(tmp_path / "new")]).exit_code == 0
    names = {file.name for file in (tmp_path / "new").iterdir()}
    assert names == {"chat.spec.ts", "playwright.config.ts"}


@pytest.mark.parametrize("name", ["chat.spec.ts", "playwright.config.ts", "playwright.config.mjs"])
def test_it_writes_nothing_beside_a_file_that_it_would_replace(tmp_path, name):
    (tmp_path / name).write_text("mine")
    result = CliRunner().invoke(cli, ["init", str(tmp_path)])
    assert (result.exit_code, f"{name} exists" in result.output) == (2, True)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "mine")]


def test_the_pytest_starter_may_stand_beside_playwright_but_replaces_nothing(tmp_path):
    (tmp_path / "playwright.config.ts").write_text("mine")
    assert CliRunner().invoke(cli, ["init", "--pytest", str(tmp_path)]).exit_code == 0
    assert {file.name for file in tmp_path.iterdir()} == {"playwright.config.ts", "test_chat.py"}
    (tmp_path / "test_chat.py").write_text("mine")
    assert CliRunner().invoke(cli, ["init", "--pytest", str(tmp_path)]).exit_code == 2
    assert (tmp_path / "test_chat.py").read_text() == "mine"
