"""The docs' tables that are made from outputs/published/. scripts/rebuild-docs runs this file.

In a page, `<!-- published: NAME rows=KEY,KEY columns=KEY -->` up to `<!-- end -->` holds the table of NAME.csv.
Validation chooses the depth and scale, unless they are among those keys. Any further `KEY=VALUE,VALUE` keeps only
those trials.
"""

import re
from pathlib import Path

import pandas as pd

from pairnorm_exp.report.naming import percent, value_text
from pairnorm_exp.report.tables import depth_text
from pairnorm_exp.select.cells import REPEATS, rank, select

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))
_BLOCK = re.compile(
    r"^(<!-- published: (\S+) rows=(\S+) columns=(\S+)((?: \S+=\S+)*) -->\n).*?(<!-- end -->)", re.DOTALL | re.MULTILINE
)


def table(name, rows, column, only):
    trials = pd.read_csv(ROOT / "outputs" / "published" / f"{name}.csv")
    for key, _, values in (one.partition("=") for one in only):
        trials = trials[trials[key].map(value_text).isin(values.split(","))]
    trials = trials.assign(**{key: 0 for key in REPEATS if key not in trials})
    over = [key for key in ("depth", "scale") if key not in (*rows, column)]
    cells, texts = select(trials, [*rows, column, *over], over), {}
    for cell in cells:
        scores = cell.chosen[cell.chosen.select_by.iloc[0].replace("val", "test")]
        assert len(cell.chosen) >= 3 and not cell.gaps and not cell.chosen.duplicated(REPEATS).any(), cell.fixed
        text = f"{scores.mean():.3f}±{scores.std():.3f}"
        best = min((one for one in cells if one.fixed[column] == cell.fixed[column]), key=lambda one: rank(one.chosen))
        text = f"**{text}**" if cell is best else text
        heading = percent(cell.fixed[column]) if column == "missing_rate" else value_text(cell.fixed[column])
        row, depth = " | ".join(value_text(cell.fixed[key]) for key in rows), depth_text(cell)
        texts.setdefault(row, {})[heading] = text + f" ({depth})" * ("depth" in over and bool(depth))
    headings = list(dict.fromkeys(heading for row in texts.values() for heading in row))
    lines = [[*rows, f"{column} {headings[0]}", *headings[1:]], [":--"] * len(rows) + ["--:"] * len(headings)]
    lines += [[row, *(by_heading.get(one, "") for one in headings)] for row, by_heading in texts.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def rebuilt(page):
    def block(found):
        marker, name, rows, column, only, end = found.groups()
        return f"{marker}{table(name, rows.split(','), column, only.split())}\n{end}"

    return _BLOCK.sub(block, page.read_text("utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(rebuilt(page), "utf-8")
