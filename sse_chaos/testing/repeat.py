"""The command that runs a failed test again with the same seed, as each shell needs it."""

import re
import shlex
from collections.abc import Sequence


def repeat_lines(seed: int, words: Sequence[str], platform: str) -> list[str]:
    """On Windows there is a line for each usual shell, since they set a variable differently."""
    posix = f"SSE_CHAOS_SEED={seed} {shlex.join(words)}"
    if platform != "win32":
        return [f"repeat: {posix}"]
    powershell = " ".join(_quoted(word, "'") for word in words)
    cmd = " ".join(_quoted(word, '"') for word in words)
    return [
        f"repeat in PowerShell: $env:SSE_CHAOS_SEED={seed}; {powershell}",
        f"repeat in cmd: set SSE_CHAOS_SEED={seed}&& {cmd}",
        f"repeat in Git Bash: {posix}",
    ]


def _quoted(word: str, mark: str) -> str:
    if re.fullmatch(r"[\w+=:./-]+", word):
        return word
    return mark + word.replace(mark, mark * 2) + mark
