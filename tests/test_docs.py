"""Checks that what the docs generate is current, and that their links and paths lead somewhere."""

import re

import pytest
import reference_keys
import reference_python
import yaml
from published import PAGES, ROOT, cells_of, rebuilt

import pairnorm_exp

LOCAL_LINK = re.compile(r"\]\((?!http)(?P<path>[^)#]*)#?(?P<anchor>[^)]*)\)")
PATH_IN_THE_CHECKOUT = re.compile(r"(?<![\w/])(?:benchmarks|docs|examples|scripts|tests)/[\w./-]*\w")
PATH_IN_THE_PACKAGE = re.compile(r"`((?:cli|data|kernels|measures|nn|plan|report|study|tabular|train)/[\w/]+\.py)`")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def anchors_of(page):
    """Returns the anchor that GitHub gives each heading of a page."""
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [page for page in PAGES if "<!--" in page.read_text("utf-8")], ids=lambda p: p.name)
def test_the_tables_are_those_of_the_published_results(page):
    assert page.read_text("utf-8") == rebuilt(page), "run scripts/rebuild-docs"


@pytest.mark.parametrize("generator", [reference_keys, reference_python], ids=["keys", "python"])
def test_the_generated_pages_are_current(generator):
    assert generator.PAGE.read_text("utf-8") == generator.page_text(), "run scripts/rebuild-docs"


def test_the_python_reference_has_every_public_name():
    assert set(pairnorm_exp.__all__) <= {name for names in reference_python.SECTIONS.values() for name in names}


def test_the_readmes_headline_is_table_1s():
    cells = cells_of("table1", ["norm"], only={"dataset": "cora", "missing_rate": "1"})
    plain, normed = [f"{cell.chosen.test_acc.mean():.3f} at depth {cell.chosen.depth.iloc[0]}" for cell in cells]
    assert f"from {plain} to {normed}" in (ROOT / "README.md").read_text("utf-8")


def test_the_readme_has_the_score_of_every_task_with_relations():
    results, readme = ((ROOT / name).read_text("utf-8") for name in ("docs/results.md", "README.md"))
    rows = re.findall(r"^\| (\w+) \| `.*` (\| (?:ROC-AUC|R²|accuracy) \| [\d.±]+ \| [\d.±]+ \|)", results, re.MULTILINE)
    assert len(rows) == 6
    assert all(f"| {task} {scores}" in readme for task, scores in rows)


@each_page
def test_every_link_leads_somewhere(page):
    for path, anchor in LOCAL_LINK.findall(page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in anchors_of(target)


@each_page
def test_every_file_that_a_page_names_exists(page):
    text = page.read_text("utf-8")
    paths = [
        *PATH_IN_THE_CHECKOUT.findall(text),
        *(f"pairnorm_exp/{path}" for path in PATH_IN_THE_PACKAGE.findall(text)),
    ]
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_index_leads_to_every_page():
    docs = ROOT / "docs"
    linked = {docs / path for path, _ in LOCAL_LINK.findall((docs / "README.md").read_text("utf-8"))}
    assert set(docs.rglob("*.md")) - linked == {docs / "README.md"}


def test_the_citation_has_the_packages_version():
    version = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))["version"]
    assert f'\nversion = "{version}"\n' in (ROOT / "pyproject.toml").read_text("utf-8")
