"""Makes the table that papers print: a row per method, and a column for each value of one setting."""

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple

import pandas as pd

from ..plan.metrics import Metric
from ..study.select.cells import Cell
from ..study.select.results import Results
from .budgets import budget_notes, choice_notes
from .naming import (
    common_metric,
    is_mixed,
    missing_text,
    panel_of,
    panel_title,
    percent,
    row_label,
    setting_text,
    shown,
    unit,
)
from .notes import (
    caveats,
    different_splits_notes,
    differing_choice_notes,
    divergence_notes,
    filter_notes,
    gap_notes,
    own_missing_notes,
)
from .tables import Entry, Table, depth_text, differing_mark, in_bold, mean_text

_ACROSS_PANELS = ("dataset", "split")
_MEANING_OF_RANK = "Mean rank: by test score, among the methods that have one on every dataset."

_Columns = dict[str, list[Cell]]  # the cells under each heading


class _RowKey(NamedTuple):
    """Says which row a cell is in."""

    label: str
    rate: float  # 0 for all rows if the rates have the columns


def main_tables(results: Results, with_caveats: bool = True) -> Iterator[Table]:
    """Yields a table for each dataset and split. If the columns are datasets or splits, those share a table."""
    cells_by_name: dict[str, list[Cell]] = {}
    for cell in results.cells:
        if results.column == "dataset":
            name = ""
        elif results.column == "split":
            name = shown(cell.fixed["dataset"], results)
        else:
            name = panel_title(cell, results)
        cells_by_name.setdefault(name, []).append(cell)

    for name, cells in cells_by_name.items():
        title = ": ".join(part for part in (results.title, name) if part)
        table = _main_table(results, title or "Methods by dataset", cells)
        if with_caveats:
            table.notes += _caveats_by_panel(results, cells)
        yield table


def _main_table(results: Results, title: str, cells: list[Cell]) -> Table:
    """Returns one table. If the missing rates do not have the columns, each has a group of rows."""
    columns = _columns(results, cells)
    metrics = [common_metric(column) for column in columns.values()]
    rows = _rows(results, cells, columns=columns, metrics=metrics)
    keys = list(rows)
    with_rates = any(key.rate for key in keys)
    header = _header(results, list(columns), metrics, with_rates=with_rates)
    explanation = _explanation(results, cells, headings=list(columns), metrics=metrics)

    mean_ranks = _mean_ranks(results)
    if mean_ranks:
        header.append("mean rank")
        explanation += f" {_MEANING_OF_RANK}"
        for key, entries in rows.items():
            entries.append(Entry(f"{mean_ranks[key]:.2f}" if key in mean_ranks else ""))

    sentences = [explanation, *filter_notes(results), *choice_notes(results, cells), *budget_notes(results, cells)]
    explanation = " ".join([*sentences, *differing_choice_notes(cells)])
    return Table(
        title=title,
        header=header,
        rows=[_key_entries(key, with_rates) + entries for key, entries in rows.items()],
        notes=[explanation],
        caption=" ".join([explanation, *different_splits_notes(cells), *gap_notes(cells), *divergence_notes(cells)]),
        key_columns=2 if with_rates else 1,
        bold=results.report.bold,
        group_starts={row for row in range(1, len(keys)) if keys[row].rate != keys[row - 1].rate},
    )


def _header(results: Results, headings: list[str], metrics: list[Metric], with_rates: bool) -> list[str]:
    """Returns the header. The setting of the columns is named in the corner if there is room, and else in each one."""
    setting = "missing" if results.column == "missing_rate" else results.column.removeprefix("model.")
    if len(set(metrics)) > 1:
        headings = [f"{heading} ({metric.title})" for heading, metric in zip(headings, metrics, strict=True)]
    if results.column == "dataset":
        return ["method", "missing", *headings] if with_rates else ["method", *headings]
    if with_rates:
        return ["method", "missing", *(f"{setting} {heading}" for heading in headings)]
    return [setting, *headings]


def _key_entries(key: _RowKey, with_rates: bool) -> list[Entry]:
    return [Entry(key.label), Entry(percent(key.rate))] if with_rates else [Entry(key.label)]


def _row_key(cell: Cell, results: Results) -> _RowKey:
    return _RowKey(row_label(cell, results), rate=0 if results.column == "missing_rate" else cell.rate)


def _mean_ranks(results: Results) -> dict[_RowKey, float]:
    """Returns the mean rank of each row that has one. Only a table with the datasets as its columns shows them."""
    if results.column != "dataset":
        return {}
    from .ranks import method_ranks

    return {_row_key(method.cells[0], results): method.mean for method in method_ranks(results)}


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
            return panel_title(cell, results)
        return setting_text(key, cell.fixed[key], results)

    columns: _Columns = {}
    for cell in sorted(cells, key=sort_key):
        columns.setdefault(heading(cell), []).append(cell)
    return columns


def _rows(results: Results, cells: list[Cell], columns: _Columns, metrics: list[Metric]) -> dict[_RowKey, list[Entry]]:
    """Returns each row's scores, by rising missing rate. In each column, the best of each task is marked."""
    keys = sorted(dict.fromkeys(_row_key(cell, results) for cell in cells), key=lambda key: key.rate)
    rows = {key: [Entry("")] * len(columns) for key in keys}
    shows_depth = _shows_depth(results)
    for place, (column, metric) in enumerate(zip(columns.values(), metrics, strict=True)):
        picked = in_bold(column, results)
        for cell in column:
            score = mean_text(cell, results, f"test_{metric.name}")
            rows[_row_key(cell, results)][place] = Entry(
                score if shows_depth else score + differing_mark(cell),
                beside=depth_text(cell) if shows_depth else "",
                best=cell in picked,
            )
    return rows


def _shows_depth(results: Results) -> bool:
    """Says whether each score needs its depth beside it: validation chose it, or no heading or label gives it."""
    is_given_elsewhere = results.column == "depth" or "depth" in results.telling
    return results.report.show_depth and ("depth" in results.over or not is_given_elsewhere)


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
    if by_rate:
        sentences += own_missing_notes(cells)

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


def _caveats_by_panel(results: Results, cells: list[Cell]) -> Iterator[str]:
    """Yields each caveat of these cells once. One that holds for only some of their panels names those."""
    panel_names = list(dict.fromkeys(panel_title(cell, results) for cell in cells))
    panels_by_note: dict[str, list[str]] = {}
    for panel in panel_names:
        for note in caveats(results, [cell for cell in cells if panel_title(cell, results) == panel]):
            panels_by_note.setdefault(note, []).append(panel)
    for note, panels in panels_by_note.items():
        yield note if panels == panel_names else f"{note} [{', '.join(panels)}]"
