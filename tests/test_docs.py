import re

import pytest
from published import PAGES, ROOT, cells_of, rebuilt


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_tables_are_those_of_the_published_results(page):
    assert page.read_text("utf-8") == rebuilt(page), "run scripts/rebuild-docs"


def test_the_readmes_headline_is_table_1s():
    plain, normed = (cell.chosen for cell in cells_of("table1", ["norm"], {"dataset": "cora", "missing_rate": "1"}))
    said = [f"{one.test_acc.mean():.3f} at depth {one.depth.iloc[0]}" for one in (plain, normed)]
    assert f"from {said[0]} to {said[1]}" in (ROOT / "README.md").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
