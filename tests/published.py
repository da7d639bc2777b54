"""The docs' tables that are made from outputs/published/. scripts/rebuild-docs runs this file.

In a page, `<!-- published: NAME rows=KEY,KEY columns=KEY -->` up to `<!-- end -->` holds the table of NAME.csv.
Validation chooses the depth, scale and a filling's options, unless they are among those keys, and its pick in each
column is bold. Further words may follow: `KEY=VALUE,VALUE` keeps only those trials, `plain` makes nothing bold, and
`paper` adds the rows of the paper's Table 1.

`<!-- scores: NAME rows=KEY,KEY columns=SCORE,SCORE -->` is for a benchmark's file, in which nothing is left to choose.
"""

import re
from pathlib import Path

import pandas as pd

from pairnorm_exp.report.naming import percent, value_text
from pairnorm_exp.report.tables import depth_text
from pairnorm_exp.select.cells import REPEATS, rank, select

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(
    r"^(<!-- (published|scores): (\S+) rows=(\S+) columns=(\S+)((?: [^\s>]+)*) -->\n).*?(<!-- end -->)",
    re.DOTALL | re.MULTILINE,
)


def _read(name, **options):
    return pd.read_csv(ROOT / "outputs" / "published" / f"{name}.csv", **options)


def cells_of(name, keys, only):
    trials = _read(name)
    for key, values in only.items():
        trials = trials[trials[key].map(value_text).isin(values.split(","))]
    trials = trials.assign(**{key: 0 for key in REPEATS if key not in trials})
    over = [key for key in trials if key not in keys and (key in ("depth", "scale") or key.startswith("impute."))]
    return select(trials, list(dict.fromkeys([*keys, "select_by", *over])), over)


def _scores_text(scores, notes=(), bold=False):
    text = f"{scores.mean():.3f}" + (f"±{scores.std():.3f}" if len(scores) > 1 else "")
    notes = [*notes, ("one seed", "two seeds")[len(scores) - 1]] if len(scores) < 3 else notes
    return (f"**{text}**" if bold else text) + f" ({', '.join(notes)})" * bool(notes)


def _markdown(rows, headings, lines):
    lines = [[*rows, *headings], [":--"] * len(rows) + ["--:"] * len(headings), *lines]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _text(cell, bold):
    assert set(cell.trials.status) <= {"ok", "failed"} and not cell.chosen.duplicated(REPEATS).any(), cell.fixed
    notes = [depth_text(cell)] * (cell.trials.depth.nunique() > 1) + [f"{cell.gaps} failed"] * bool(cell.gaps)
    return _scores_text(cell.chosen[f"test_{cell.headline.name}"], notes, bold)


def _in_table1(cell):
    figures = pd.read_csv(ROOT / "pairnorm_exp" / "select" / "published_table1.csv", comment="#")
    keys = ["dataset", "model", "norm", "missing_rate"]
    [row] = figures[(figures[keys] == cell.chosen.iloc[0][keys].to_numpy()).all(axis=1)].itertuples()
    return f"{row.test_acc:.3f} ({row.depth})"


def table(name, rows, column, words):
    only = dict(word.split("=") for word in words if "=" in word)
    cells, texts = cells_of(name, [*rows, column], only), {}
    for cell in cells:
        best = min((one for one in cells if one.fixed[column] == cell.fixed[column]), key=lambda one: rank(one.chosen))
        heading = percent(cell.fixed[column]) if column == "missing_rate" else value_text(cell.fixed[column])
        row = " | ".join(value_text(cell.fixed[key]) for key in rows)
        texts.setdefault(row, {})[heading] = _text(cell, cell is best and "plain" not in words)
        if "paper" in words:
            texts.setdefault(f"{row}, paper", {})[heading] = _in_table1(cell)
    headings = list(dict.fromkeys(heading for row in texts.values() for heading in row))
    lines = [[row, *(by_heading.get(one, "") for one in headings)] for row, by_heading in texts.items()]
    return _markdown(rows, [f"{column} {headings[0]}", *headings[1:]], lines)


def scores_table(name, rows, columns):
    by_row = _read(name, dtype=dict.fromkeys(rows, str)).groupby(rows, sort=False)
    lines = [[*keys, *(_scores_text(seeds[one].dropna()) for one in columns)] for keys, seeds in by_row]
    return _markdown(rows, columns, lines)


def rebuilt(page):
    def block(found):
        marker, kind, name, rows, column, words, end = found.groups()
        if kind == "scores":
            return f"{marker}{scores_table(name, rows.split(','), column.split(','))}\n{end}"
        return f"{marker}{table(name, rows.split(','), column, words.split())}\n{end}"

    text, blocks = _BLOCK.subn(block, page.read_text("utf-8"))
    assert text.count("<!--") == 2 * blocks, f"{page.name} has a mistyped marker"
    return text


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(rebuilt(page), "utf-8")
