"""The findings that a team has accepted for now, read from the files that `hunt` saved."""

import re
from collections.abc import Iterable
from pathlib import Path

from sse_chaos.core.profile.document import decode
from sse_chaos.printable import printable
from sse_chaos.profiles import ProfileError
from sse_chaos.server import SetupError

_NOTE = "Known as: "
_LINE = re.compile(rf"^[ \t]*#[ \t]*{_NOTE}(.*\S)", re.MULTILINE)


def known_note(signature: str) -> str:
    """The comment by which a finding's file says which finding it is."""
    return _NOTE + signature


def read_known(paths: Iterable[Path]) -> dict[str, Path]:
    """Each signature with its file. A folder stands for its YAML files. Raises SetupError."""
    known = {}
    for given in paths:
        inside = [p for p in given.glob("[!.]*") if p.suffix.lower() in (".yaml", ".yml")]
        for path in sorted(inside) if given.is_dir() else [given]:
            name = printable(str(path))
            try:
                text = decode(path.read_bytes())
            except (OSError, ProfileError) as error:
                why = getattr(error, "strerror", None) or error
                raise SetupError(f"--accept cannot read {name}: {why}") from None
            if not (found := _LINE.search(text.replace("\r", "\n"))):
                raise SetupError(
                    f"--accept takes findings that hunt saved, and {name} has no line that starts"
                    f" with '# {_NOTE.strip()}'; hunt again, and use the new file"
                )
            known[found[1]] = path
    return known
