"""Checks that the docs' tables are current and that their links lead somewhere."""

import re

import pytest
from published import PAGES, ROOT, cells_of, rebuilt

LOCAL_LINK = re.compile(r"\]\((?!http)(?P<path>[^)#]*)#?(?P<anchor>[^)]*)\)")


def anchors_of(page):
    """Returns the anchor that GitHub gives each heading of a page."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_tables_are_those_of_the_published_results(page):
    assert page.read_text("utf-8") == rebuilt(page), "run scripts/rebuild-docs"


def test_the_readmes_headline_is_table_1s():
    cells = cells_of("table1", ["norm"], only={"dataset": "cora", "missing_rate": "1"})
    plain, normed = [f"{cell.chosen.test_acc.mean():.3f} at depth {cell.chosen.depth.iloc[0]}" for cell in cells]
    assert f"from {plain} to {normed}" in (ROOT / "README.md").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in LOCAL_LINK.findall(page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in anchors_of(target)
