"""Repeats a finding as its report says to: `sse-chaos serve --profile`, then the client."""

import subprocess


def run_client(argv, url):
    """The exit code and the output."""
    done = subprocess.run([word.replace("{url}", url) for word in argv], capture_output=True)
    return done.returncode, done.stdout.decode(errors="surrogateescape")


def assert_fails_again(serve, argv, result):
    """Each saved profile gets from the client just what the report says that it got."""
    assert result.findings
    for finding in result.findings:
        exit_code, output = run_client(argv, serve("--profile", finding["profile"]).url)
        assert (exit_code, output) == (finding["exitCode"], finding["actualOutput"])
        assert (exit_code, output) != (0, finding["expectedOutput"])
