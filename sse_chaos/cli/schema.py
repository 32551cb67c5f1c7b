"""`sse-chaos schema`."""

import json

import click

from sse_chaos.core.profile.schema import json_schema


@click.command()
def schema() -> None:
    """Prints the profile's JSON Schema."""
    click.echo(json.dumps(json_schema(), indent=2))
