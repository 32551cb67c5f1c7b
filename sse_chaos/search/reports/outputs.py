"""The files that a search leaves behind.

Each finding and page ends in a seal: a checksum of its name and its text. A file whose seal holds
is the command's own, and the next run removes it. Any other file is the user's, and stays as it is.
"""

import os
import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import count
from pathlib import Path

from sse_chaos.server import SetupError

_RESULT = re.compile(  # an empty file, or the start of our JSON or JUnit XML
    rb'\A(\s*\Z|\{\s+"(runs|dialect)": .*"findings": |<\?xml.{,300}name="sse-chaos )', re.S
)
_LARGEST = 64 << 20  # no more of a file is read


@dataclass
class Outputs:
    """Raises SetupError at once for a path that cannot be used, since a search may take an hour."""

    tool: str
    folder: Path | None  # for the findings and the page
    file: Path | None  # for the finding, where there is no folder
    json: Path | None
    junit: Path | None
    spared: Path | None = None  # a file that the run reads, even if it is the command's own
    foreign: list[Path] = field(default_factory=list)  # those that might pass for this run's

    def __post_init__(self) -> None:
        page = self.folder and self.folder / f"{self.tool}.html"
        for path in filter(None, (page, self.file, self.json, self.junit)):
            existing = next(p for p in (path, *path.absolute().parents) if os.path.exists(p))
            with _writing(path):
                if existing.is_dir() == (existing == path):
                    raise OSError(
                        0, f"{existing} is {'a' if existing.is_dir() else 'not a'} folder"
                    )
                if not os.access(existing, os.W_OK):
                    raise OSError(0, "permission denied")
                if path in (self.json, self.junit) and not _RESULT.search(_read(path)):
                    raise OSError(0, "it is not an earlier result, so move it or name another file")

    def clear(self) -> None:
        """Removes what earlier runs left, so that none of it passes for new."""
        earlier = [self.file] if self.file else []
        if self.folder:
            earlier += sorted([*self.folder.glob("*.yaml"), *self.folder.glob("*.html")])
        for path in earlier:
            with _writing(path):
                data = _read(path)
                text = data[: data.rfind(b"\n", 0, -1) + 1]
                if data == self._sealed(path, text) and not self._is_spared(path):
                    path.unlink()
                elif data.startswith(f"# Found by sse-chaos {self.tool}".encode()):
                    self.foreign.append(path)
        for path in filter(None, (self.json, self.junit)):
            with _writing(path):
                if path.is_file() and not path.is_symlink():
                    path.unlink()

    def free_path(self, name: str, taken: Container[Path | None]) -> Path | None:
        """Where a finding or the page of that name goes, unless none is kept."""
        wanted = self.folder / name if self.folder else self.file if ".yaml" in name else None
        if wanted is None:
            return None
        if os.path.lexists(wanted) and wanted not in self.foreign:
            self.foreign.append(wanted)
        paths = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
        return next(path for path in paths if not os.path.lexists(path) and path not in taken)

    def save(self, path: Path, text: str) -> None:
        data = text.encode(errors="backslashreplace")
        is_result = path in (self.json, self.junit)
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb" if is_result else "xb") as file:
                file.write(data if is_result else self._sealed(path, data))

    def _sealed(self, path: Path, text: bytes) -> bytes:
        checksum = sha256(os.fsencode(path.name) + text).hexdigest()[:16]
        seal = f"The next {self.tool} removes this file, unless you edit or rename it ({checksum})."
        return text + (f"<!-- {seal} -->\n" if path.suffix == ".html" else f"# {seal}\n").encode()

    def _is_spared(self, path: Path) -> bool:
        return self.spared is not None and self.spared.exists() and path.samefile(self.spared)


def _read(path: Path) -> bytes:
    """Empty unless it is a plain file that can be read."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return b""
    with path.open("rb") as file:
        return file.read(_LARGEST)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None
