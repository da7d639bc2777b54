"""Makes the table that papers print: a row per method, and a column for each value of one setting."""

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any

import pandas as pd

from ..plan.metrics import Metric
from ..plan.task import Task
from ..select.cells import Cell
from ..select.columns import comparable
from ..select.results import Results
from .naming import common_metric, is_mixed, label, missing_text, panel_of, percent, unit, value_text
from .notes import caveats, different_splits_notes, gap_notes
from .tables import Entry, Table, depth_text, mean_text

_ACROSS_PANELS = ("dataset", "split")

_Columns = dict[str, list[Cell]]  # the cells under each heading


def row_label(cell: Cell, results: Results) -> str:
    """Returns a cell's label without the setting that has the columns."""
    return label({key: value for key, value in cell.fixed.items() if key != results.column}, results)


def main_tables(results: Results) -> Iterator[Table]:
    """Yields a table for each dataset, split and missing rate, except for the one of these that has the columns."""
    table_per_rate = results.column != "missing_rate" and any(cell.rate for cell in results.cells)
    cells_by_name: dict[str, list[Cell]] = {}
    for cell in results.cells:
        name_parts = []
        if results.column == "split":
            name_parts.append(cell.fixed["dataset"])
        elif results.column != "dataset":
            name_parts.append(panel_of(cell))
        if table_per_rate:
            name_parts.append(f"{percent(cell.rate)} missing")
        cells_by_name.setdefault(", ".join(name_parts), []).append(cell)

    for name, cells in cells_by_name.items():
        title = ": ".join(part for part in (results.title, name) if part)
        yield _main_table(results, title or "Methods by dataset", cells)


def _main_table(results: Results, title: str, cells: list[Cell]) -> Table:
    columns = _columns(results, cells)
    metrics = [common_metric(column) for column in columns.values()]
    explanation = _explanation(results, cells, headings=list(columns), metrics=metrics)

    header = ["missing" if results.column == "missing_rate" else results.column.removeprefix("model.")]
    for heading, metric in zip(columns, metrics, strict=True):
        header.append(f"{heading} ({metric.title})" if len(set(metrics)) > 1 else heading)

    first_note = explanation
    chosen_keys = [key for key in results.over if any(_has_several_values(cell, key) for cell in cells)]
    if chosen_keys:
        first_note += f" Validation chose: {', '.join(chosen_keys)}."
    return Table(
        title=title,
        header=header,
        rows=_rows(results, cells, columns=columns, metrics=metrics),
        notes=[first_note, *_caveats_by_panel(results, cells)],
        caption=" ".join([explanation, *different_splits_notes(cells), *gap_notes(cells)]),
    )


def _columns(results: Results, cells: list[Cell]) -> _Columns:
    """Returns the cells by heading: names in the order of the sweep, numbers in rising order, and ensembles last."""
    key = results.column
    # Two datasets of one name, for instance, can be told apart only by their panels.
    needs_panel = False
    if key in _ACROSS_PANELS:
        needs_panel = len({cell.fixed[key] for cell in cells}) < len({panel_of(cell) for cell in cells})

    def sort_key(cell: Cell) -> Any:
        if is_mixed(cell.fixed, key):
            return math.inf
        value = cell.fixed[key]
        is_number = isinstance(value, Real) and not pd.isna(value)
        return value if is_number else -math.inf

    def heading(cell: Cell) -> str:
        if is_mixed(cell.fixed, key):
            return "mixed"
        if key == "missing_rate":
            return missing_text(cell)
        if needs_panel:
            return panel_of(cell)
        return value_text(cell.fixed[key])

    columns: _Columns = {}
    for cell in sorted(cells, key=sort_key):
        columns.setdefault(heading(cell), []).append(cell)
    return columns


def _rows(results: Results, cells: list[Cell], columns: _Columns, metrics: list[Metric]) -> list[list[Entry]]:
    """Returns a row for each method. In each column, the best mean of each task is marked."""
    rows = {}
    for cell in cells:
        name = row_label(cell, results)
        rows[name] = [Entry(name)] + [Entry("")] * len(columns)
    marks_best = len(rows) > 1 or results.column == "missing_rate"
    shows_depth = _shows_depth(results)

    for place, (column, metric) in enumerate(zip(columns.values(), metrics, strict=True), start=1):
        score = f"test_{metric.name}"
        means = {cell: cell.chosen[score].mean() for cell in column}
        best_by_task: dict[Task, float] = {}
        for cell in column:
            if len(cell.chosen):
                best_by_task[cell.task] = max(means[cell], best_by_task.get(cell.task, means[cell]))
        for cell in column:
            rows[row_label(cell, results)][place] = Entry(
                mean_text(cell, results, score),
                beside=depth_text(cell) if shows_depth else "",
                best=marks_best and means[cell] == best_by_task.get(cell.task),
            )
    return list(rows.values())


def _shows_depth(results: Results) -> bool:
    """Says whether each score needs its depth beside it: validation chose it, or no heading or label gives it."""
    is_given_elsewhere = results.column == "depth" or "depth" in results.telling
    return "depth" in results.over or not is_given_elsewhere


def _explanation(results: Results, cells: list[Cell], headings: list[str], metrics: list[Metric]) -> str:
    """Returns the sentences that say what the table's numbers are."""
    by_rate = results.column == "missing_rate"
    score_name = "score" if len(set(metrics)) > 1 else metrics[0].title
    content = f"Test {score_name}{unit(results)}"
    if _shows_depth(results):
        content += " and depth"
    if by_rate and len(headings) > 1:
        content += ", by share of missing features"
    sentences = [f"{content}."]
    if by_rate and any("own" in heading for heading in headings):
        sentences.append("Own: nodes that came without features.")

    sentences += _sentences_on_runs([cell for cell in cells if len(cell.chosen)])
    return " ".join(sentences)


def _sentences_on_runs(finished: list[Cell]) -> Iterator[str]:
    """Yields how many runs and splits a score stands for. Each combination that the table has is named."""
    sizes = sorted({(len(cell.chosen), len(cell.splits)) for cell in finished})
    averaged = [(runs, splits) for runs, splits in sizes if runs > 1]
    if not averaged:
        if sizes:
            yield "One seed."
        return
    if all(splits == 1 for _, splits in averaged):
        runs_text = f"{' or '.join(str(runs) for runs, _ in averaged)} runs"
    else:
        runs_text = " or ".join(f"{runs} runs on {_splits_text(splits)}" for runs, splits in averaged)
    yield f"Mean ± standard deviation over {runs_text}."
    if len(averaged) < len(sizes):
        yield "A score without ± is of one run."


def _splits_text(splits: int) -> str:
    return "one split" if splits == 1 else f"{splits} splits"


def _has_several_values(cell: Cell, key: str) -> bool:
    return cell.trials[key].map(comparable).nunique() > 1


def _caveats_by_panel(results: Results, cells: list[Cell]) -> Iterator[str]:
    """Yields the caveats of each panel among these cells, naming the panel if there are several."""
    panel_names = dict.fromkeys(panel_of(cell) for cell in cells)
    for panel in panel_names:
        for note in caveats(results, [cell for cell in cells if panel_of(cell) == panel]):
            yield note if len(panel_names) == 1 else f"{note} [{panel}]"
