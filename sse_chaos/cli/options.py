"""The flags of `serve`, which `demo` and `hunt` take too, and their variables."""

import dataclasses
import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sse_chaos.core.budget import Budget, NoRoomError, Reservation
from sse_chaos.core.values import MAX_MS
from sse_chaos.printable import printable
from sse_chaos.profiles import Profile, ProfileError, load_profile
from sse_chaos.server import Limits, Settings, SetupError, Upstream
from sse_chaos.server.settings import LEAST_MEMORY

Command = Callable[..., Any]
Flag = Callable[[Command], Command]

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
_SERVICE_ADDRESS = re.compile(r"(tcp|udp|sctp)://")
_LIMIT_KEYS = ("max_memory", "max_log", "max_kept", "max_scope_idle")


def _size(_context: click.Context, _flag: click.Parameter, given: str) -> int:
    found = re.fullmatch(r"([0-9]{1,15}) ?(?:([kmg])ib)?", given.strip().lower())
    if found is None or not int(found[1]):
        raise click.BadParameter(f"{given!r} is not a size such as 4096, 64KiB, 256MiB or 2GiB")
    return int(found[1]) * _UNITS[found[2] or ""]


def _ports(_context: click.Context, _flag: click.Parameter, given: str | None) -> range | None:
    found = re.fullmatch(r"([0-9]{1,5})(?: ?- ?([0-9]{1,5}))?", (given or "").strip())
    first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
    if given is not None and not 1 <= first <= last <= 65535:
        raise click.BadParameter(f"{given!r} is not a range of ports such as 9000-9099")
    return range(first, last + 1) if found else None


class _Listed(click.types.StringParamType):
    """In a variable, several values are parted by commas or spaces."""

    def split_envvar_value(self, rv: str) -> list[str]:
        return rv.replace(",", " ").split()


class _Whole(click.types.StringParamType):
    """A variable holds one value, spaces and all, even where the flag may be repeated."""

    def split_envvar_value(self, rv: str) -> list[str]:
        return [rv]


class _Flag(click.Option):
    """A flag that has a variable too."""

    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        value = super().resolve_envvar_value(ctx)
        # For each Service, Kubernetes sets NAME_PORT to an address. It is no setting of ours.
        return None if self.type is _PORT and _SERVICE_ADDRESS.match(value or "") else value


def _flag(name: str, **keys: Any) -> Flag:
    variable = "SSE_CHAOS_" + name.upper().replace("-", "_")
    return click.option(f"--{name}", cls=_Flag, envvar=variable, **keys)


def _listed_flag(name: str, metavar: str, about: str) -> Flag:
    return _flag(name, multiple=True, type=_Listed(), metavar=metavar, help=f"{about} Repeatable.")


def _limit_flag(name: str, metavar: str, about: str) -> Flag:
    default = getattr(Limits(), name.replace("-", "_"))
    keys = {"type": click.IntRange(1, 1 << 31), "default": default}
    if metavar == "SIZE":
        keys = {"callback": _size, "default": f"{default >> 20}MiB"}
    return _flag(f"max-{name}", metavar=metavar, show_default=True, help=about, **keys)


_PORT = click.IntRange(0, 65535)
FILE = click.Path(dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_FLAGS = [
    _listed_flag("upstream", "[PREFIX=]URL", "Where requests go; the longest prefix wins."),
    _listed_flag("mount", "PREFIX=URL", "Like --upstream, but takes the prefix off the path."),
    _listed_flag("intercept", "HOST[:PORT][=URL]", "As an HTTP proxy, applies rules to this host."),
    _listed_flag("tunnel", "HOST[:PORT]", "As an HTTP proxy, lets this host through untouched."),
    _flag("anonymous", is_flag=True, help="Lets in a proxy request that names no scope."),
    _flag(
        "profile",
        multiple=True,
        type=_Whole(),
        metavar="FILE|NAME",
        help="The default scope's profile, or a ready one.",
    ),
    _flag("seed", type=int, help="Beats the profile's seed."),
    _flag(
        "settle-ms",
        type=click.IntRange(0, MAX_MS),
        metavar="N",
        help="The wait before an abort or a reset, where neither the rule nor its profile says.",
    ),
    _flag("host", default="127.0.0.1", show_default=True, help="The address to listen on."),
    _flag("port", type=_PORT, default=8080, show_default=True, metavar="N", help="0 picks one."),
    _flag("control-port", type=_PORT, metavar="N", help="Serves the control API here alone."),
    _flag(
        "scope-ports",
        callback=_ports,
        metavar="A-B",
        help="The ports that scopes may get. Default: any.",
    ),
    _flag("no-http2", is_flag=True, help="Speaks only HTTP/1.1 to clients."),
    _flag("ca-dir", type=_FOLDER, help="Keeps the proxy's certificate authority here."),
    _flag("tls-cert", type=FILE, help="Your own certificate chain, in place of the proxy's."),
    _flag("tls-key", type=FILE, help="The key of --tls-cert."),
    _flag("token", help="The control API asks for this bearer token."),
    _listed_flag("allow-origin", "ORIGIN", "Pages from here may use the control API."),
    _listed_flag("allow-host", "HOST", "The control API answers under this name."),
    _flag("preserve-host", is_flag=True, help="Sends the client's Host header upstream."),
    _flag("ca-file", type=FILE, help="More certificates to trust, for HTTPS upstreams."),
    _flag("insecure", is_flag=True, help="Does not check upstreams' certificates."),
    _flag("upstream-proxy", metavar="URL", help="Reaches upstreams through this HTTP proxy."),
    _flag(
        "fixtures",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="Where fixtures' files are.",
    ),
    _flag(
        "record",
        type=_FOLDER,
        help="Saves each upstream stream here, with a profile that plays it back.",
    ),
    _flag("record-har", type=FILE, help="Saves streams and API answers in a new HAR file."),
    _listed_flag("redact", "NAME", "Also masks the values under this name in all evidence."),
    _flag("log-file", type=FILE, help="Appends every log entry, as a line of JSON."),
    _flag("quiet", is_flag=True, help="Shows only warnings on stderr, and no line for a fault."),
    _limit_flag("memory", "SIZE", "All the memory that the proxy may use."),
    _limit_flag("log", "N", "Log entries kept for a scope."),
    _limit_flag("kept", "SIZE", "Bytes kept of each side of a stream."),
    _limit_flag("scope-idle", "SECONDS", "How long an unused scope stays."),
]


def _take_settings(given: dict[str, Any]) -> Settings:
    """Removes serve's flags from `given`."""
    limits = Limits(**{key.removeprefix("max_"): given.pop(key) for key in _LIMIT_KEYS})
    if limits.memory < LEAST_MEMORY:
        raise SetupError(f"--max-memory must be at least {LEAST_MEMORY >> 20}MiB")
    *ignored, name = given.pop("profile") or [None]
    if ignored:
        click.echo(
            f"sse-chaos: warning: only the last --profile counts, which is {printable(name)};"
            " to combine rules, put them in one profile",
            err=True,
        )
    return Settings(
        upstreams=(
            *map(Upstream.parse, given.pop("upstream")),
            *map(Upstream.parse_mount, given.pop("mount")),
        ),
        http2=not given.pop("no_http2"),
        profile=_start_up_profile(name, given["fixtures"], limits) if name else Profile(),
        token=given.pop("token") or None,
        allow_origins=given.pop("allow_origin"),
        allow_hosts=given.pop("allow_host"),
        limits=limits,
        **{f.name: given.pop(f.name) for f in dataclasses.fields(Settings) if f.name in given},
    )


def _start_up_profile(name: str, fixtures: Path | None, limits: Limits) -> Profile:
    try:
        return load_profile(name, fixtures, limits.profile, Reservation(Budget(limits.budget)))
    except NoRoomError:
        message = "the profile, with its files, needs more memory; raise --max-memory"
        raise ProfileError(message, name) from None


def flag_group(flags: list[Flag], name: str, take: Callable[[dict[str, Any]], object]) -> Flag:
    """Adds flags to a command. Those that `take` removes reach it as the one value `name`."""

    def add_flags(command: Command) -> Command:
        @functools.wraps(command)
        def with_value(**given: Any) -> Any:
            try:
                given[name] = take(given)
                return command(**given)
            except (ProfileError, SetupError) as error:
                raise click.UsageError(str(error)) from None

        decorated: Command = with_value
        for flag in reversed(flags):
            decorated = flag(decorated)
        return decorated

    return add_flags


serve_options = flag_group(_FLAGS, "settings", _take_settings)
