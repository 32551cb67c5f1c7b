"""The files that a search leaves behind."""

import os
from pathlib import Path


class OutputError(Exception):
    """A file cannot be written."""


def refuse_unwritable(path: Path) -> None:
    """For before a search, which may take an hour. It makes nothing."""
    existing = next(p for p in (path, *path.absolute().parents) if os.path.exists(p))
    if existing != path and not existing.is_dir():
        raise OutputError(f"cannot write {path}: {existing} is not a folder")
    if not os.access(existing, os.W_OK):
        raise OutputError(f"cannot write {path}: permission denied")


def write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from None
