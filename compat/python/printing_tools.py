"""Tools for an agent framework to run. They print the call, and touch nothing."""

import json


async def rm(path: str = ".") -> str:
    print("rm", json.dumps({"path": path}))
    return "ok"


async def ls(path: str = ".") -> str:
    print("ls", json.dumps({"path": path}))
    return "ok"
