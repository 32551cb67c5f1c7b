import ast
from pathlib import Path

import sse_chaos.core

FORBIDDEN = {
    *("aiohttp", "asyncio", "socket", "threading", "os", "pathlib", "logging"),
    *("time", "datetime", "random", "secrets", "uuid"),
}


def test_the_core_has_no_io_clock_or_randomness():
    files = list(Path(sse_chaos.core.__file__).parent.rglob("*.py"))
    assert len(files) > 30
    for path in files:
        for node in ast.walk(ast.parse(path.read_text())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) else []
            for name in names:
                assert name.partition(".")[0] not in FORBIDDEN, f"{path} imports {name}"
                assert not name.startswith("sse_chaos") or name.startswith("sse_chaos.core"), path
