"""The manual's recipes, so that tests run the very profiles that people copy."""

import re
from pathlib import Path

PAGES = Path(__file__).parents[2] / "docs" / "recipes"


def _sections(page):
    return re.split(r"^## ", (PAGES / f"{page}.md").read_text(encoding="utf-8"), flags=re.M)


def _profile(section):
    [profile] = re.findall(r"^```yaml\n(.*?)^```", section, flags=re.M | re.S)
    return profile.encode()


def opening_profile(page):
    """The fixtures that a page starts with."""
    return _profile(_sections(page)[0])


def recipes(page):
    """Each recipe's text, by its heading in lower case with underscores."""
    return {
        "_".join(re.findall(r"\w+", section.splitlines()[0].lower().replace("'", ""))): section
        for section in _sections(page)[1:]
    }


def recipe_profile(page, name):
    return _profile(recipes(page)[name])
