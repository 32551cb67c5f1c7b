"""`sse-chaos demo`: the demo chat app behind the proxy."""

import dataclasses

import click

from sse_chaos.cli.options import serve_options
from sse_chaos.cli.serve import run, serve_until_stopped
from sse_chaos.demo.app import running_demo
from sse_chaos.server import Settings, Upstream


@click.command()
@serve_options
def demo(settings: Settings) -> None:
    """Runs the demo chat app behind the proxy.

    Open the URL that it prints. Add --profile NAME to break the stream.
    """
    if any(not upstream.prefix for upstream in settings.upstreams):
        raise click.UsageError(
            "the demo app is the upstream: give --upstream (or SSE_CHAOS_UPSTREAM) a /PREFIX=,"
            " or use `sse-chaos serve` for your own app"
        )
    run(_serve(settings))


async def _serve(settings: Settings) -> None:
    async with running_demo() as url:
        upstreams = (*settings.upstreams, Upstream.parse(url))
        settings = dataclasses.replace(settings, upstreams=upstreams, demo=True)
        await serve_until_stopped(settings, "/chat")
