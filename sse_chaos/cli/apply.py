"""`sse-chaos apply`."""

import json
import secrets
import sys
from functools import partial
from pathlib import Path
from typing import BinaryIO, get_args

import click

from sse_chaos.cli.validate import fixtures_option
from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.choosing.ruleset import Ruleset
from sse_chaos.core.framing import FRAMERS, BodyFraming, FramingName
from sse_chaos.core.profile.fixture import framing_of_file
from sse_chaos.core.stream.actions import Write
from sse_chaos.core.stream.inbox import SLICE
from sse_chaos.core.stream.offline import play
from sse_chaos.core.stream.stream import Stream
from sse_chaos.profiles import ProfileError, load_profile
from sse_chaos.server.capture.redaction import USUAL_REDACTION
from sse_chaos.server.scopes.log import entry_of


@click.command()
@click.argument("profile_source", metavar="PROFILE")
@click.argument("stream", type=click.File("rb"))
@click.option("--seed", type=int, help="Beats the profile's seed.")
@click.option(
    "--framing",
    type=click.Choice(get_args(BodyFraming)),
    help="Default: by the file's ending (.ndjson, .jsonl, .json, .eventstream), else sse.",
)
@fixtures_option
def apply(
    profile_source: str,
    stream: BinaryIO,
    seed: int | None,
    framing: FramingName | None,
    fixtures: Path | None,
) -> None:
    """Runs a saved stream (or - for stdin) through a profile, offline.

    The delivered bytes go to stdout and the log to stderr. Request selectors are ignored, and
    nothing waits.
    """
    try:
        profile = load_profile(profile_source, fixtures)
    except ProfileError as error:
        raise click.UsageError(str(error)) from None
    seed = profile.seed if seed is None else seed
    if seed is None:
        seed = secrets.randbelow(1 << 31)
    ruleset = Ruleset(profile.rules, seed, profile.same_every_attempt)
    framer = FRAMERS[framing or framing_of_file(stream.name)]()
    entries = 0
    for _, action in play(Stream(framer, ruleset, None, 0), iter(partial(stream.read, SLICE), b"")):
        if isinstance(action, Write):
            sys.stdout.buffer.write(action.data)
        elif isinstance(action, Log):
            entries += 1
            entry = entry_of(action, entries, stream.name, "1", USUAL_REDACTION)
            click.echo(json.dumps(entry | {"seed": seed}), err=True)
    sys.stdout.buffer.flush()
