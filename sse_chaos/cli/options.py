"""The flags of `serve`, which `demo` and `hunt` take too, and their variables."""

import dataclasses
import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sse_chaos.profiles import Profile, ProfileError, load_profile
from sse_chaos.server import Limits, Settings, SetupError, Upstream

Command = Callable[..., Any]

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
_MOST_DEPTH = 200  # the loader and its libraries recurse


class _Size(click.ParamType):  # type: ignore[type-arg]  # generic only in recent releases
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        found = re.fullmatch(r"([0-9]{1,15}) ?(?:([kmg])i?)?b?", str(value).strip().lower())
        if found is None or not int(found[1]):
            self.fail(f"{value!r} is not a size such as 4096, 64KiB or 8MiB", param, ctx)
        return int(found[1]) * _UNITS[found[2] or ""]


class _Listed(click.types.StringParamType):
    """In a variable, several values are parted by commas or spaces."""

    def split_envvar_value(self, rv: str) -> list[str]:
        return rv.replace(",", " ").split()


def _flag(name: str, **keys: Any) -> Callable[[Command], Command]:
    return click.option(f"--{name}", envvar="SSE_CHAOS_" + name.upper().replace("-", "_"), **keys)


def _listed_flag(name: str, metavar: str, about: str) -> Callable[[Command], Command]:
    return _flag(name, multiple=True, type=_Listed(), metavar=metavar, help=f"{about} Repeatable.")


def _limit_flag(limit: dataclasses.Field[int]) -> Callable[[Command], Command]:
    unit, default = limit.metadata["unit"], limit.default
    assert isinstance(default, int)
    most = _MOST_DEPTH if limit.name == "profile_depth" else 1 << 31
    return _flag(
        "max-" + limit.name.replace("_", "-"),
        type=_Size() if unit == "bytes" else click.IntRange(1, most),
        default=f"{default >> 20}MiB" if unit == "bytes" else default,
        metavar={"bytes": "SIZE", "count": "N", "seconds": "SECONDS"}[unit],
        show_default=True,
        help=limit.metadata["of"],
    )


_PORT = click.IntRange(0, 65535)
_FILE = click.Path(dir_okay=False, path_type=Path)
_FLAGS = [
    _listed_flag("upstream", "[PREFIX=]URL", "Where requests go; the longest prefix wins."),
    _flag("profile", metavar="FILE|NAME", help="The default scope's profile, or a ready one."),
    _flag("seed", type=int, help="Beats the profile's seed."),
    _flag("host", default="127.0.0.1", show_default=True, help="The address to listen on."),
    _flag("port", type=_PORT, default=8080, show_default=True, metavar="N", help="0 picks one."),
    _flag("control-port", type=_PORT, metavar="N", help="Serves the control API here alone."),
    _flag("token", help="The control API asks for this bearer token."),
    _listed_flag("allow-origin", "ORIGIN", "Pages from here may use the control API."),
    _listed_flag("allow-host", "HOST", "The control API answers under this name."),
    _flag("preserve-host", is_flag=True, help="Sends the client's Host header upstream."),
    _flag("ca-file", type=_FILE, help="More certificates to trust, for HTTPS upstreams."),
    _flag("insecure", is_flag=True, help="Does not check upstreams' certificates."),
    _flag(
        "fixtures",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="Where fixtures' files are.",
    ),
    _flag(
        "record",
        type=click.Path(file_okay=False, path_type=Path),
        help="Saves each upstream stream here, with a profile that plays it back.",
    ),
    _flag("log-file", type=_FILE, help="Appends every log entry, as a line of JSON."),
    *map(_limit_flag, dataclasses.fields(Limits)),
]


def _take_settings(given: dict[str, Any]) -> Settings:
    """Removes serve's flags from `given`."""
    limits = Limits(**{f.name: given.pop(f"max_{f.name}") for f in dataclasses.fields(Limits)})
    name = given.pop("profile")
    return Settings(
        upstreams=tuple(map(Upstream.parse, given.pop("upstream"))),
        profile=load_profile(name, given["fixtures"], limits.profile) if name else Profile(),
        token=given.pop("token") or None,
        allow_origins=given.pop("allow_origin"),
        allow_hosts=given.pop("allow_host"),
        limits=limits,
        **{f.name: given.pop(f.name) for f in dataclasses.fields(Settings) if f.name in given},
    )


def serve_options(command: Command) -> Command:
    """Adds serve's flags to a command, and passes them to it as one `settings`."""

    @functools.wraps(command)
    def with_settings(**given: Any) -> Any:
        try:
            settings = _take_settings(given)
        except (ProfileError, SetupError) as error:
            raise click.UsageError(str(error)) from None
        return command(settings=settings, **given)

    decorated: Command = with_settings
    for flag in reversed(_FLAGS):
        decorated = flag(decorated)
    return decorated
