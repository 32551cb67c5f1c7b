"""The `sse-chaos` command. Each subcommand is a module here, imported only when it runs."""

import gc
import importlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click
from click.core import ParameterSource

from sse_chaos import __version__

_COMMANDS = ("serve", "demo", "init", "validate", "apply", "schema", "check", "hunt")


@contextmanager
def _importing_quickly() -> Iterator[None]:
    # What imports make is never garbage, so no collection need search it, now or later.
    gc.disable()
    # On import, aiohttp reads all of the system's certificates twice, for a client that we never
    # use. The proxy's own connections read them later, with the variable as it was.
    trusted = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        yield
    finally:
        if trusted is None:
            del os.environ["SSL_CERT_FILE"]
        else:
            os.environ["SSL_CERT_FILE"] = trusted
        gc.freeze()
        gc.enable()


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        if cmd_name == "serve":  # it starts no program of the user's, which would inherit this
            os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # or every package is searched
        with _importing_quickly():
            module = importlib.import_module(f"{__name__}.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="sse-chaos")
def cli() -> None:
    """A seeded reverse proxy that breaks Server-Sent Events streams on purpose, for tests."""


def main() -> None:
    """Runs the command. A mistake in its use, or output that cannot be written, gets one message
    with no usage text, and exit 2."""
    if sys.stdout is None:  # it was closed from the start
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    try:
        # On Windows, click would turn the `*` of `--allow-origin *` into the folder's file names.
        code = cli.main(prog_name="sse-chaos", standalone_mode=False, windows_expand_args=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        code = _fail(error.format_message(), error.exit_code)
    except click.ClickException as error:
        code = _fail(f"sse-chaos: {error.format_message()}{_variables_in(error)}", error.exit_code)
    except click.Abort:
        code = 130
    except OSError as error:
        about = f"{error.filename}: " if error.filename else ""
        code = _fail(f"sse-chaos: {about}{error.strerror or error}", 2)
    sys.exit(code)


def _fail(message: str, code: int) -> int:
    with suppress(OSError):
        click.echo(message, err=True)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            # Python flushes again as it exits, and would then complain and change the exit code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return code


def _variables_in(error: click.ClickException) -> str:
    """Names each variable that set a flag whose name or value is in the error's message."""
    if not isinstance(error, click.UsageError) or error.ctx is None:
        return ""
    message, named = error.format_message(), []
    for flag in error.ctx.command.params:
        source = error.ctx.get_parameter_source(flag.name or "")
        if source is ParameterSource.ENVIRONMENT and isinstance(flag.envvar, str):
            values = re.split(r"[,\s]+", os.environ[flag.envvar])
            signs = [flag.opts[0].lstrip("-"), *(value for value in values if len(value) > 1)]
            if re.search(
                rf"(?<!\w)(?<!\w-)({'|'.join(map(re.escape, signs))})s?(?![\w-])", message
            ):
                named.append(f"{flag.opts[0]} is set by {flag.envvar}")
    return f" ({'; '.join(named)})" if named else ""
