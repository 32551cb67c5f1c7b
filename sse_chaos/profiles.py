"""Profiles on disk: users' files, the ready ones, and the files that fixtures name."""

from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from sse_chaos.core.budget import Reservation
from sse_chaos.core.profile import FixtureFile, Profile, ProfileError, ProfileLimits, build
from sse_chaos.core.values import nearest

__all__ = ["Profile", "ProfileError", "load_profile", "parse_profile", "ready_profiles"]

MAX_FIXTURE_FILE = 256 << 20
_LIMITS = ProfileLimits()

# The files that some profile still holds, by path and version.
_open_files: WeakValueDictionary[tuple[object, ...], FixtureFile] = WeakValueDictionary()


def ready_profiles() -> dict[str, Path]:
    package = Path(__file__).parent
    # The wheel has them inside the package; a checkout has them beside it.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_profile(
    file_or_name: str | Path,
    fixtures: Path | None = None,
    limits: ProfileLimits = _LIMITS,
    memory: Reservation | None = None,
) -> Profile:
    """Reads a profile's file, or the ready profile of that name."""
    path, source = Path(file_or_name), str(file_or_name)
    ready, memory = ready_profiles(), memory or Reservation()
    try:
        if source in ready and not path.is_file():
            path = ready[source]
        with path.open("rb") as file:
            data = file.read(limits.size + 1)
    except FileNotFoundError:
        message = "no such file"
        if ready and source == path.stem:
            message += f" or ready profile; {nearest(source, ready)}"
        raise ProfileError(message, source) from None
    except OSError as error:
        raise ProfileError(f"cannot be read: {error.strerror}", source) from None
    try:
        return build(
            data, limits, _read_ready, partial(_read_file, path.parent, fixtures, memory), memory
        )
    except ProfileError as error:
        raise ProfileError(error.problems, source) from None


def parse_profile(
    source: bytes | dict[str, Any],
    fixtures: Path | None = None,
    limits: ProfileLimits = _LIMITS,
    memory: Reservation | None = None,
) -> Profile:
    """Reads a profile that has no file. Its fixtures reach only the folder `fixtures`."""
    memory = memory or Reservation()
    return build(source, limits, _read_ready, partial(_read_file, None, fixtures, memory), memory)


def _read_ready(name: str) -> Profile:
    ready = ready_profiles()
    if name not in ready:
        raise LookupError(f"no ready profile is named {name[:100]!r}; {nearest(name, ready)}")
    return load_profile(ready[name])


def _read_file(
    beside: Path | None, folder: Path | None, memory: Reservation, name: str
) -> FixtureFile:
    if beside is None and folder is None:
        raise LookupError(
            "a profile sent over HTTP can name files only if the proxy has --fixtures"
        )
    try:
        shared = folder and (folder / name).resolve()
        if folder and shared and not shared.is_relative_to(folder.resolve()):
            shared = None
        own = None if beside is None else (beside / name).resolve()
        for path in (own, shared):
            if path is not None and path.is_file():
                return _read_once(name, path, memory, shared=path == shared)
    except (OSError, ValueError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise LookupError(f"{name[:200]!r} cannot be read: {cause}") from None
    places = ["beside the profile"] * (beside is not None) + ["inside --fixtures"] * bool(folder)
    raise LookupError(f"there is no file {name[:200]!r} {' or '.join(places)}")


def _read_once(name: str, path: Path, memory: Reservation, *, shared: bool) -> FixtureFile:
    """All profiles that name a file share one copy of it, until it changes on disk."""
    stat = path.stat()
    if stat.st_size > MAX_FIXTURE_FILE:
        raise LookupError(f"{name!r} is larger than the limit of {MAX_FIXTURE_FILE >> 20} MiB")
    key = (path, shared, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    if (file := _open_files.get(key)) is None:
        memory.add(stat.st_size)
        file = FixtureFile(path.read_bytes(), shared, [memory.keep(stat.st_size)])
    return _open_files.setdefault(key, file)
