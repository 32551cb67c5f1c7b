"""Prints the oldest release of each dependency that pyproject.toml allows, for pip."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    print(re.sub(r">=([\d.]+)(,<[\d.]+)?", r"==\1", requirement))
