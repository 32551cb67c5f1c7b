"""A provider's name appears only in its dialect."""

import re
from pathlib import Path

import sse_chaos
from sse_chaos.core.dialects import DIALECTS

PACKAGE = Path(sse_chaos.__file__).parent
NAMES = [*(DIALECTS.keys() - {"sse"}), "openai", "vercel ai", "streamGenerateContent"]


def test_no_other_module_names_a_provider():
    pattern = re.compile(rf"\b(?:{'|'.join(NAMES)})\b", re.IGNORECASE)
    found = {
        str(path.relative_to(PACKAGE)): names
        for path in PACKAGE.rglob("*.py")
        if path.parent.name != "dialects" and (names := pattern.findall(path.read_text("utf-8")))
    }
    assert found == {}
