"""`python -m sse_chaos.demo`: the demo app alone, with no proxy in front of it."""

import asyncio
import contextlib
import signal

import click

from sse_chaos.demo.app import running_demo


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=3000, show_default=True, help="0 picks one."
)
def main(host: str, port: int) -> None:
    """Serve the demo chat app, with no proxy in front of it."""
    try:
        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(_serve(host, port))
    except (OSError, UnicodeError) as error:
        click.echo(f"Error: cannot listen on {host}:{port}: {error}", err=True)
        raise SystemExit(2) from None


async def _serve(host: str, port: int) -> None:
    stopped = asyncio.Event()
    with contextlib.suppress(NotImplementedError):  # Windows has Ctrl-C alone
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    async with running_demo(host, port) as url:
        click.echo(f"{url} serves the demo app; its page is /chat")
        await stopped.wait()


if __name__ == "__main__":
    main(prog_name="python -m sse_chaos.demo")
