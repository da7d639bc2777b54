"""The table that papers print: a row per method, and a column for each value of one setting."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import pandas as pd

from ..select.cells import Cell
from ..select.columns import comparable
from ..select.results import Results
from .naming import common_metric, is_mixed, label, missing_text, panel_of, percent, unit, value_text
from .notes import caveats, gap_marks
from .tables import Entry, Table, depth_text, mean_text

_ACROSS_PANELS = ("dataset", "split")


def row_label(cell: Cell, results: Results) -> str:
    return label({key: value for key, value in cell.fixed.items() if key != results.column}, results)


def main_tables(results: Results) -> Iterator[Table]:
    """One for each dataset and missing rate, unless that has the columns."""
    sheets: dict[str, list[Cell]] = {}
    rates = results.column != "missing_rate" and any(cell.rate for cell in results.cells)
    for cell in results.cells:
        place = {"dataset": [], "split": [cell.fixed["dataset"]]}.get(results.column, [panel_of(cell)])
        sheets.setdefault(", ".join([*place, *[f"{percent(cell.rate)} missing"] * rates]), []).append(cell)
    for name, cells in sheets.items():
        yield _table(results, ": ".join(filter(None, [results.title, name])) or "Methods by dataset", cells)


def _columns(results: Results, cells: list[Cell]) -> dict[str, list[Cell]]:
    """By heading: numbers in rising order, and names as they were swept."""
    key, found = results.column, dict[str, list[Cell]]()
    alike = key in _ACROSS_PANELS and len({c.fixed[key] for c in cells}) < len({panel_of(c) for c in cells})

    def place(cell: Cell) -> Any:
        if is_mixed(cell.fixed, key):
            return float("inf")
        return value if isinstance(value := cell.fixed[key], Real) and not pd.isna(value) else -float("inf")

    for cell in sorted(cells, key=place):
        heading = (
            missing_text(cell) if key == "missing_rate" else panel_of(cell) if alike else value_text(cell.fixed[key])
        )
        found.setdefault("mixed" if is_mixed(cell.fixed, key) else heading, []).append(cell)
    return found


def _table(results: Results, title: str, cells: list[Cell]) -> Table:
    columns = _columns(results, cells)
    metrics = [common_metric(alike) for alike in columns.values()]
    shows_depth = "depth" in results.over or not (results.column == "depth" or "depth" in results.telling)
    rows = {name: [Entry(name), *[Entry("")] * len(columns)] for name in (row_label(c, results) for c in cells)}
    rivals = len(rows) > 1 or results.column == "missing_rate"
    for place, (alike, metric) in enumerate(zip(columns.values(), metrics, strict=True), 1):
        score = f"test_{metric.name}"
        means = pd.Series([cell.chosen[score].mean() for cell in alike], [repr(cell.task) for cell in alike])
        top = means.groupby(level=0).max()
        for cell, (task, mean) in zip(alike, means.items(), strict=True):
            entry = Entry(mean_text(cell, results, score), depth_text(cell) * shows_depth, mean == top[task] and rivals)
            rows[row_label(cell, results)][place] = entry

    mixed, by_rate = len(set(metrics)) > 1, results.column == "missing_rate"
    headings = [f"{one} ({metric.title})" if mixed else one for one, metric in zip(columns, metrics, strict=True)]
    how = [f"Test {'score' if mixed else metrics[0].title}{unit(results)}{' and depth' * shows_depth}"]
    how[0] += ", by share of missing features." if by_rate and len(columns) > 1 else "."
    how += ["Own: nodes that came without features."] * (by_rate and any("own" in one for one in columns))
    runs, splits = sorted({len(cell.chosen) for cell in cells} - {0}), max(len(cell.splits) for cell in cells)
    spread = (
        f"Mean ± standard deviation over {' or '.join(map(str, runs))} runs{f' on {splits} splits' * (splits > 1)}."
    )
    how += ["One seed." if runs == [1] else spread] * bool(runs)
    chosen = [key for key in results.over if any(c.trials[key].map(comparable).nunique() > 1 for c in cells)]
    choice = [f"Validation chose: {', '.join(chosen)}."] * bool(chosen)
    header = ["missing" if by_rate else results.column.removeprefix("model."), *headings]
    notes = [" ".join([*how, *choice]), *_caveats(results, cells)]
    return Table(title, header, list(rows.values()), notes, caption=" ".join([*how, *gap_marks(cells)]))


def _caveats(results: Results, cells: list[Cell]) -> Iterator[str]:
    places = dict.fromkeys(map(panel_of, cells))
    for place in places:
        for note in caveats(results, [cell for cell in cells if panel_of(cell) == place]):
            yield note if len(places) == 1 else f"{note} [{place}]"
