"""`sse-chaos init`."""

import os
from importlib import resources
from pathlib import Path

import click

from sse_chaos.search.outputs import OutputError, refuse_unwritable, write


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
def init(folder: Path) -> None:
    """Writes a Playwright config, and a first test that finds a bug in the demo chat."""
    starter = resources.files("sse_chaos.demo") / "starter"
    files = {folder / file.name: file.read_text("utf-8") for file in starter.iterdir()}
    # Playwright would take our config in place of one with another ending.
    taken = [*filter(os.path.lexists, files), *folder.glob("playwright.config.*")]
    if taken:
        raise click.UsageError(
            f"{taken[0]} exists, so nothing was written; name a new folder: sse-chaos init chaos"
        )
    try:
        refuse_unwritable(next(iter(files)))
        for path, text in sorted(files.items()):
            write(path, text)
            click.echo(f"Wrote {path}")
    except OutputError as error:
        raise click.UsageError(str(error)) from None
    where = "" if folder == Path() else f" in {folder}"
    click.echo(f"Run `npx playwright test`{where}. It fails, on a bug that the demo page has.")
