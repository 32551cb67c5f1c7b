"""`sse-chaos init`."""

import os
from importlib import resources
from pathlib import Path

import click


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--pytest", is_flag=True, help="Writes a test for pytest, not for Playwright.")
def init(folder: Path, pytest: bool) -> None:
    """Writes a first test, which finds a bug in the demo chat."""
    starter = resources.files("sse_chaos.demo") / "starter"
    names = ["test_chat.py"] if pytest else ["chat.spec.ts", "playwright.config.ts"]
    files = {folder / name: (starter / name).read_text("utf-8") for name in names}
    taken = [*filter(os.path.lexists, files)]
    if not pytest:  # Playwright would take our config in place of one with another ending
        taken += folder.glob("playwright.config.*")
    if taken:
        raise click.UsageError(
            f"{taken[0]} exists, so nothing was written; name a new folder: sse-chaos init chaos"
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            path.write_text(text, encoding="utf-8")
            click.echo(f"Wrote {path}")
    except OSError as error:
        raise click.UsageError(f"cannot write in {folder}: {error.strerror}") from None
    where = "" if folder == Path() else f" in {folder}"
    command, culprit = ("pytest", "its reader") if pytest else ("npx playwright test", "the page")
    click.echo(f"Run `{command}`{where}. The test fails, on a bug that {culprit} has.")
