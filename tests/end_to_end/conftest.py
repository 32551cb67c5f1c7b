import subprocess

import pytest


@pytest.fixture
def start_program(tmp_path):
    """`start_program(*argv)` runs a server that prints its URL first, and returns that URL."""
    processes = []

    def start(*argv, **keys):
        path = tmp_path / f"program-{len(processes)}.txt"
        with path.open("wb") as stderr:
            process = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=stderr, **keys)
        processes.append(process)
        line = process.stdout.readline().decode()
        assert line.startswith("http://"), line + path.read_text()
        return line.split()[0]

    yield start
    for process in processes:
        process.kill()
        process.wait()
        process.stdout.close()
