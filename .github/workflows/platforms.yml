# The quick tests on the systems that .ci/run does not cover. This workflow has never run.
name: platforms
on: [push, pull_request]

permissions:
  contents: read

jobs:
  quick-tests:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    env:
      PYTHONUTF8: "1"
    steps:
      # Many tests compare bytes, so their files must keep their line endings.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python -m pip install "pip>=25.1"
      - run: python -m pip install --group test --editable .
      - run: python -m pytest --numprocesses auto --dist loadfile -m "not slow"
