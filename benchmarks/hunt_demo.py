"""Hunts each of the demo page's bugs, and the correct page, with one test and no profile.

    python -m benchmarks.hunt_demo                       every page, whole
    python -m benchmarks.hunt_demo --quick               a buggy page only until its first finding
    python -m benchmarks.hunt_demo correct wait-forever  these pages

It fails if a bug is missed, the correct page has a finding or a case with no verdict, or a hunt
takes five minutes.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from sse_chaos.demo.app import STATIC, running_demo

ROOT = Path(__file__).parent.parent
TEST = ["node", "node_modules/@playwright/test/cli.js", "test", "-c", "benchmarks/hunt"]
BUGS = re.findall(r'^  "([a-z-]+)": \{', (STATIC / "switches.js").read_text("utf-8"), re.MULTILINE)
PAGES = {
    "correct": "transport=fetch",
    "correct-eventsource": "transport=eventsource",
    **{bug: f"bug={bug}" for bug in BUGS},
}
MOST_SECONDS = 300


async def hunt(page: str, flags: list[str], out: Path) -> dict[str, Any]:
    """The hunt's JSON report. Its page, its profiles and its log stay in `out`."""
    out.mkdir(parents=True, exist_ok=True)
    report = out / "hunt.json"
    report.unlink(missing_ok=True)
    async with running_demo() as url:
        where = ["--port", "0", "--upstream", url, "--out", str(out), "--json", str(report)]
        with (out / "hunt.log").open("w") as log:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "sse_chaos", "hunt", *where, *flags, "--", *TEST),
                cwd=ROOT,
                env=os.environ | {"DEMO_QUERY": PAGES[page]},
                stdout=log,
                stderr=log,
            )
            if await process.wait() not in (0, 1):
                sys.exit(f"The hunt of {page} did not work; see {log.name}")
    result: dict[str, Any] = json.loads(report.read_text("utf-8"))
    return result


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pages", nargs="*", metavar="PAGE", help=", ".join(PAGES))
    parser.add_argument("--quick", action="store_true", help="stop at a page's first finding")
    parser.add_argument("--jobs", default="2", help="hunt's flag; default 2")
    parser.add_argument("--only", help="hunt's flag")
    parser.add_argument("--out", type=Path, default=ROOT / "build/hunt-demo")
    arguments = parser.parse_args()
    if unknown := set(arguments.pages) - set(PAGES):
        parser.error(f"no page is named {min(unknown)}")
    flags = ["--jobs", arguments.jobs, *["--fail-fast"] * arguments.quick]
    flags += ["--only", arguments.only] if arguments.only else []
    subprocess.run(["node", ROOT / "tests/browser/harness/package.js"], check=True)

    print("| Page | Runs | Seconds | Findings | The first |\n|---|---|---|---|---|")
    wrong = []
    for page in arguments.pages or PAGES:
        report = asyncio.run(hunt(page, flags, arguments.out.absolute() / page))
        findings = report["findings"]
        first = findings[0]["cases"][0] if findings else ""
        row = (page, report["runs"], round(report["seconds"]), len(findings), first)
        print(f"| {' | '.join(map(str, row))} |", flush=True)
        right = findings if page in BUGS else all(c["verdict"] == "passed" for c in report["cases"])
        if not right or report["seconds"] >= MOST_SECONDS:
            wrong.append(page)
    if wrong:
        sys.exit(f"Wrong or too slow: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
