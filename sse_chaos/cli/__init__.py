"""The `sse-chaos` command. Each subcommand is a module here, imported only when it runs."""

import gc
import importlib
import sys

import click

from sse_chaos import __version__

_COMMANDS = ("serve", "demo", "init", "validate", "apply", "schema", "check", "hunt")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        # What imports make is never garbage, so no collection need search it, now or later.
        gc.disable()
        module = importlib.import_module(f"{__name__}.{cmd_name}")
        gc.freeze()
        gc.enable()
        command: click.Command = getattr(module, cmd_name)
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="sse-chaos")
def cli() -> None:
    """A seeded reverse proxy that breaks Server-Sent Events streams on purpose, for tests."""


def main() -> None:
    """Runs the command. A mistake in its use gets its message, with no usage text, and exit 2."""
    try:
        # On Windows, click would turn the `*` of `--allow-origin *` into the folder's file names.
        sys.exit(cli.main(prog_name="sse-chaos", standalone_mode=False, windows_expand_args=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        click.echo(f"sse-chaos: {error.format_message()}", err=True)
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(130)
