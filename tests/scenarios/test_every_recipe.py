import re
from pathlib import Path

import pytest

from tests.support.recipes import PAGES, recipes

every_page = pytest.mark.parametrize("page", sorted(path.stem for path in PAGES.glob("*.md")))


@every_page
def test_each_recipe_has_a_test_of_its_name(page):
    source = Path(__file__).with_name(f"test_{page}.py").read_text(encoding="utf-8")
    assert re.findall(r"^async def test_(\w+)", source, flags=re.M) == list(recipes(page))


@every_page
def test_each_recipe_states_one_outcome(page):
    assert {text.count("**Outcome:**") for text in recipes(page).values()} == {1}
