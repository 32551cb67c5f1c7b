"""Hunts each of the demo page's bugs, and the correct page, with its happy-path test alone.

    python -m benchmarks.hunt_demo                       every page, whole
    python -m benchmarks.hunt_demo --quick               a buggy page only until its first finding
    python -m benchmarks.hunt_demo correct wait-forever  these pages
    python -m benchmarks.hunt_demo suite                 100 tests, of which three stream

It fails if a bug is missed, the correct page has a finding or a case with no verdict, or a page's
hunt takes over a minute.
"""

import argparse
import asyncio
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from sse_chaos.demo.app import STATIC, running_demo

ROOT = Path(__file__).parent.parent
TEST = ["node", "node_modules/@playwright/test/cli.js", "test", "-c"]
BUGS = re.findall(r'^  "([a-z-]+)": \{', (STATIC / "switches.js").read_text("utf-8"), re.MULTILINE)
PAGES = {
    "correct": "transport=fetch",
    "correct-eventsource": "transport=eventsource",
    **{bug: f"bug={bug}" for bug in BUGS},
}
SUITE = "suite"  # one of its two streams goes to a page with a bug
UNSEEN = {"ignore-error-event"}  # the page does tell its user that the answer broke off
MOST_SECONDS = 60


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
                "benchmarks/hunt_suite" if page == SUITE else "benchmarks/hunt",
                cwd=ROOT,
                env=os.environ | {"DEMO_QUERY": PAGES.get(page, ""), "DEMO_URL": url},
                stdout=log,
                stderr=log,
            )
            if await process.wait() not in (0, 1):
                sys.exit(f"The hunt of {page} did not work; see {log.name}")
    result: dict[str, Any] = json.loads(report.read_text("utf-8"))
    return result


def cpu_seconds() -> float:
    """Of the demo, and of every process that its parent has waited for."""
    return sum(os.times()[:4])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pages", nargs="*", metavar="PAGE", help=", ".join(PAGES))
    parser.add_argument("--quick", action="store_true", help="stop at a page's first finding")
    parser.add_argument("--jobs", default="4", help="hunt's flag; default 4")
    parser.add_argument("--only", help="hunt's flag")
    parser.add_argument("--out", type=Path, default=ROOT / "build/hunt-demo")
    arguments = parser.parse_args()
    if unknown := set(arguments.pages) - {*PAGES, SUITE}:
        parser.error(f"no page is named {min(unknown)}")
    flags = ["--jobs", arguments.jobs, *["--fail-fast"] * arguments.quick]
    flags += ["--only", arguments.only] if arguments.only else []

    print(
        "| Page | Runs | Seconds | CPU seconds | Findings | The first |\n|---|---|---|---|---|---|"
    )
    wrong = []
    for page in arguments.pages or PAGES:
        before = cpu_seconds()
        report = asyncio.run(hunt(page, flags, arguments.out.absolute() / page))
        cpu = round(cpu_seconds() - before)
        findings = report["findings"]
        first = findings[0]["cases"][0] if findings else ""
        row = (page, report["runs"], round(report["seconds"]), cpu, len(findings), first)
        print(f"| {' | '.join(map(str, row))} |", flush=True)
        sound = all(case["verdict"] == "passed" for case in report["cases"])
        right = findings or page in UNSEEN if page in (*BUGS, SUITE) else sound
        if not right or (page != SUITE and report["seconds"] > MOST_SECONDS):
            wrong.append(page)
    if wrong:
        sys.exit(f"Wrong or too slow: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
