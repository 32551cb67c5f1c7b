"""Fuzzes the framers, the profile loader and the port with atheris: `python -m fuzz --help`."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

# Each with how many inputs a short run tries.
TARGETS = {
    "sse": 20_000,
    "ndjson": 10_000,
    "json-array": 20_000,
    "aws-eventstream": 3_000,
    "websocket": 5_000,
    "profile": 10_000,
    "forward": 20_000,
    "port": 3_000,
}
FINDS = Path(__file__).with_name("finds")


def checker(target: str) -> Callable[[bytes], None]:
    from fuzz import framers, loader, port, sockets

    if target == "profile":
        return loader.check_profile
    if target in ("forward", "port"):
        return getattr(port, f"check_{target}")
    check = getattr(
        sockets if target == "websocket" else framers, f"check_{target.replace('-', '_')}"
    )
    return lambda fuzzed: check(fuzzed.ljust(2))


def search(target: str, flags: list[str]) -> None:
    """Never returns: libFuzzer ends the process."""
    import atheris

    with atheris.instrument_imports(include=["sse_chaos"]):
        check = checker(target)
    atheris.Setup([sys.argv[0], *flags], check)
    atheris.Fuzz()


def run(target: str, seed: int, seconds: int | None) -> bool:
    from fuzz import seeds

    with tempfile.TemporaryDirectory() as folder:
        corpus, words = Path(folder, "corpus"), Path(folder, "words")
        corpus.mkdir()
        for number, data in enumerate(seeds.inputs(target)):
            (corpus / str(number)).write_bytes(data)
        escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in seeds.words(target))
        words.write_text("".join(f'"{word}"\n' for word in escaped))
        flags = [
            f"-max_total_time={seconds}" if seconds else f"-runs={TARGETS[target]}",
            f"-seed={seed}",
            f"-dict={words}",
            f"-artifact_prefix={FINDS / target}.",
            f"-max_len={1024 if target in ('profile', 'port') else 256}",
            *("-timeout=30", "-rss_limit_mb=1024", "-reload=0", str(corpus)),
        ]
        code = f"from fuzz.__main__ import search; search({target!r}, {flags!r})"
        done = subprocess.run(
            [sys.executable, "-c", code],
            cwd=FINDS.parents[1],
            env=os.environ | {"PYTHONHASHSEED": "0"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
    lines = [line for line in done.stdout.splitlines() if not line.startswith(("#", "INFO", '"'))]
    print(f"{target}:", "\n".join(lines[-60:] if done.returncode else lines[-1:]), flush=True)
    return done.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m fuzz",
        description="A failing input is saved in fuzz/finds, where the tests pick it up.",
    )
    parser.add_argument("--target", action="append", choices=TARGETS, help="default: all")
    parser.add_argument("--seed", type=int, default=1, help="default: 1")
    parser.add_argument("--seconds", type=int, help="for each target; default: a short run")
    given = parser.parse_args()
    FINDS.mkdir(exist_ok=True)
    passed = [run(target, given.seed, given.seconds) for target in given.target or TARGETS]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
