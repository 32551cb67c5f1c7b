"""The Python in docs/pytest.md is taken from the example, which test_pytest_plugin.py runs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_each_block_is_an_excerpt_of_the_example():
    blocks = re.findall(
        r"^```python\n(.*?)^```", (ROOT / "docs/pytest.md").read_text(), re.M | re.S
    )
    files = [file.read_text() for file in (ROOT / "examples/pytest").glob("test_*.py")]
    assert blocks
    assert [block for block in blocks if not any(block in file for file in files)] == []
