"""Makes the docs' tables from outputs/published/. scripts/rebuild-docs runs this file.

In a page, `<!-- published: NAME rows=KEY,KEY columns=KEY -->` up to `<!-- end -->` holds the table of NAME.csv.
Validation chooses the depth, the scale and a method's other options, unless they are among those keys. The best test
score among the cells of one task is bold. Further words may follow: `KEY=VALUE,VALUE` keeps only those trials, `paper`
adds the rows of the paper's Table 1, and `differences` shows how far each cell is from that paper's.

`<!-- scores: NAME rows=KEY,KEY columns=SCORE,SCORE -->` is for a benchmark's file, in which nothing is left to choose.
"""

import math
import re
from pathlib import Path

import pandas as pd

from pairnorm_exp.plan.metrics import metric_of
from pairnorm_exp.report.against import tolerance
from pairnorm_exp.report.display_names import BUILT_IN_NAMES
from pairnorm_exp.report.naming import percent, value_text
from pairnorm_exp.report.their_table import TheirScore
from pairnorm_exp.study.select.cells import REPEATS, best_by_test, select

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_BLOCK = re.compile(
    r"^(?P<start><!-- (?P<kind>published|scores): (?P<name>\S+) rows=(?P<rows>\S+) columns=(?P<columns>\S+)"
    r"(?P<words>(?: [^\s>]+)*) -->\n)"
    r".*?(?P<end><!-- end -->)",
    re.DOTALL | re.MULTILINE,
)
_HEADING_FORMS = {"depth": "depth {}", "missing_rate": "{} missing", "select_by": "selected by {}"}
_MEANING_OF_STAR = r"\* The splits chose differently, and each is scored with its own choice."
_TEST_NODES = {"cora": 2068, "citeseer": 2707, "pubmed": 19157, "coauthor_cs": 15950}  # in the split `paper`
_SECTIONS_TO_CHOOSE = ("impute.", "model.", "norm.", "train.")
_FEW_SEEDS = {1: "one seed", 2: "two seeds"}


def _read_published(name, **options):
    return pd.read_csv(ROOT / "outputs" / "published" / f"{name}.csv", **options)


def cells_of(name, keys, only):
    """Returns a cell for each combination of these keys' values among a published file's trials.

    Args:
        only: For some keys, the values to keep, joined by commas.
    """
    trials = _read_published(name)
    for key, values in only.items():
        texts = trials[key].map(value_text)
        assert set(values.split(",")) <= set(texts), f"{name}.csv lacks some of {key}={values}"
        trials = trials[texts.isin(values.split(","))]
    trials = trials.assign(**{key: 0 for key in REPEATS if key not in trials})
    trials = trials.assign(metric=trials.select_by.map(metric_of))
    choosable = [key for key in trials if key in ("depth", "scale") or key.startswith(_SECTIONS_TO_CHOOSE)]
    chosen = [key for key in choosable if key not in keys]
    settings = list(dict.fromkeys([*keys, "dataset", "split", "missing_rate", "select_by", *chosen]))
    return select(trials, settings, chosen)


def _scores_text(scores, notes=(), bold=False):
    """Returns the scores' mean and standard deviation, with any notes in brackets."""
    text = f"{scores.mean():.3f}"
    if len(scores) > 1:
        text += f"±{scores.std():.3f}"
    if bold:
        text = f"**{text}**"
    if len(scores) in _FEW_SEEDS:
        notes = [*notes, _FEW_SEEDS[len(scores)]]
    if notes:
        text += f" ({', '.join(notes)})"
    return text


def _markdown(row_keys, headings, body):
    alignment = [":--"] * len(row_keys) + ["--:"] * len(headings)
    lines = [[*row_keys, *headings], alignment, *body]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _cell_text(cell, bold):
    assert set(cell.trials.status) <= {"ok", "failed"}, cell.fixed
    assert not cell.chosen.duplicated(REPEATS).any(), cell.fixed
    notes = []
    if cell.trials.depth.nunique() > 1:
        notes.append(f"{cell.usual_choice.depth}")
    if cell.gaps:
        notes.append(f"{cell.gaps} failed")
    return _scores_text(cell.test_scores, notes, bold) + (r"\*" if cell.choices_differ else "")


def _table1_row(cell):
    """Returns the row, with a `test_acc` and a `depth`, that the paper's Table 1 has for this cell."""
    figures = pd.read_csv(ROOT / "pairnorm_exp/report/published/table1.csv", comment="#")
    keys = ["dataset", "model", "norm", "missing_rate"]
    matches = (figures[keys] == cell.chosen.iloc[0][keys].to_numpy()).all(axis=1)
    [row] = figures[matches].itertuples()
    return row


def _difference_text(cell):
    """Returns the difference from the paper, with ! if chance does not explain it."""
    scores = cell.chosen.test_acc
    figure = TheirScore(line=0, keys={}, metric=cell.metric, score=_table1_row(cell).test_acc, std=math.nan)
    difference = scores.mean() - figure.score
    mark = " !" if abs(difference) > tolerance(scores, figure, _TEST_NODES[cell.fixed["dataset"]]) else ""
    return f"{difference:+z.3f}{mark}"


def _setting_text(key, value):
    if key == "missing_rate":
        return percent(value)
    return BUILT_IN_NAMES.get(value, value) if key in ("dataset", "norm") else value_text(value)


def _bold_cells(cells, column):
    """Returns the best cells within each column or, if no column has any rivals, within each row."""
    by_column = {}
    for cell in cells:
        by_column.setdefault(cell.fixed[column], []).append(cell)
    return [best for rivals in by_column.values() for best in best_by_test(rivals)] or best_by_test(cells)


def _trials_table(name, row_keys, column, words):
    """Returns the table of a `published` marker."""
    only = dict(word.split("=") for word in words if word not in ("paper", "differences"))
    cells = cells_of(name, [*row_keys, column], only)
    bold_cells = [] if "differences" in words else _bold_cells(cells, column)
    texts = {}  # by row and heading
    for cell in cells:
        heading = _setting_text(column, cell.fixed[column])
        row = " | ".join(_setting_text(key, cell.fixed[key]) for key in row_keys)
        is_bold = any(cell is pick for pick in bold_cells)
        text = _difference_text(cell) if "differences" in words else _cell_text(cell, is_bold)
        assert heading not in texts.get(row, {}), f"{name}.csv has several cells for {row} and {heading}"
        texts.setdefault(row, {})[heading] = text
        if "paper" in words:
            paper = _table1_row(cell)
            texts.setdefault(f"{row}, in the paper", {})[heading] = f"{paper.test_acc:.3f} ({paper.depth})"

    headings = list(dict.fromkeys(heading for by_heading in texts.values() for heading in by_heading))
    body = []
    for row, by_heading in texts.items():
        body.append([row] + [by_heading.get(heading, "") for heading in headings])
    if column in _HEADING_FORMS:
        headings = [_HEADING_FORMS[column].format(heading) for heading in headings]
    sentences = ["Bold marks the best mean test score."] if bold_cells else []
    sentences += [_MEANING_OF_STAR] if any(cell.choices_differ for cell in cells) else []
    caption = f"\n{' '.join(sentences)}\n" if sentences else ""
    return _markdown(row_keys, headings, body) + caption


def _scores_table(name, row_keys, columns):
    """Returns the table of a `scores` marker."""
    scores = _read_published(name, dtype=dict.fromkeys(row_keys, str))
    body = []
    for row, seeds in scores.groupby(row_keys, sort=False):
        body.append(list(row) + [_scores_text(seeds[column].dropna()) for column in columns])
    return _markdown(row_keys, columns, body)


def _rebuilt_block(block):
    row_keys = block["rows"].split(",")
    if block["kind"] == "scores":
        table = _scores_table(block["name"], row_keys, block["columns"].split(","))
    else:
        table = _trials_table(block["name"], row_keys, column=block["columns"], words=block["words"].split())
    return f"{block['start']}\n{table}\n{block['end']}"


def rebuilt(page):
    """Returns a page's text with each marked table made anew."""
    text, blocks = _BLOCK.subn(_rebuilt_block, page.read_text("utf-8"))
    assert text.count("<!--") == 2 * blocks, f"{page.name} has a mistyped marker"
    return text


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(rebuilt(page), "utf-8")
