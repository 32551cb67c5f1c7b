"""`sse-chaos validate`."""

import json
from pathlib import Path

import click

from sse_chaos.printable import printable
from sse_chaos.profiles import ProfileError, load_profile
from sse_chaos.server.capture.redaction import USUAL_REDACTION

fixtures_option = click.option(
    "--fixtures",
    envvar="SSE_CHAOS_FIXTURES",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where fixtures' files are.",
)


@click.command()
@click.argument("profiles", metavar="PROFILE...", nargs=-1, required=True)
@fixtures_option
def validate(profiles: tuple[str, ...], fixtures: Path | None) -> None:
    """Checks profiles: prints a line for each rule, or every error."""
    failed = False
    for source in profiles:
        try:
            profile = load_profile(source, fixtures)
        except ProfileError as error:
            click.echo(error, err=True)
            failed = True
            continue
        where = f"{source}: " if len(profiles) > 1 else ""
        for name, rule in profile.rules.items():
            keys = [
                f"{key}={json.dumps(value, ensure_ascii=False)}"
                for key, value in USUAL_REDACTION.rule(rule.document()).items()
                if key not in ("name", "fault")
            ]
            click.echo(printable(" ".join([f"{where}{name}:", rule.fault, *keys])))
        if not profile.rules:
            click.echo(f"{source}: valid, with no rules", err=True)
    if failed:
        raise click.exceptions.Exit(2)
