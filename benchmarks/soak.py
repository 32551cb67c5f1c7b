"""Runs tests/survival at full size, and prints what they measured.

Arguments, such as `-k floods`, go to pytest. All load stays on loopback.
"""

import os
import platform
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MOST_SECONDS = 1800  # for one test


class Figures:
    def __init__(self) -> None:
        self.rows: list[tuple[str, str, str]] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "teardown" and report.user_properties:
            figures = ", ".join(
                f"{name} {value:,.1f}" if isinstance(value, float) else f"{name} {value}"
                for name, value in report.user_properties
            )
            name = report.nodeid.partition("::test_")[2].replace("_", " ")
            self.rows.append((name, figures, f"{os.getloadavg()[0]:.1f}"))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        write = terminalreporter.write_line
        machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
        write(f"\n{machine}, Python {platform.python_version()}\n")
        for row in [("Test", "Figures", "Load"), ("---",) * 3, *self.rows]:
            write(f"| {' | '.join(row)} |")


def main() -> int:
    os.environ["SURVIVAL_SOAK"] = "1"
    os.chdir(ROOT)
    flags = ["tests/survival", "-q", "--tb=short", f"--timeout={MOST_SECONDS}", *sys.argv[1:]]
    return pytest.main(flags, plugins=[Figures()])


if __name__ == "__main__":
    sys.exit(main())
