"""Writes a caption's sentences on what validation chose, and on how many candidates it had."""

from collections.abc import Iterator, Sequence

from ..study.select.cells import Cell
from ..study.select.results import Results
from .naming import row_label

_MOST_CLAUSES = 4  # of one sentence. A caption with more points to a CSV file
_MOST_ROWS_NAMED = 12


def choice_notes(results: Results, cells: Sequence[Cell]) -> Iterator[str]:
    """Yields the settings that validation chose. One that did not vary in every row is given with its rows."""
    rows = _by_row(results, cells)
    keys_by_rows: dict[tuple[str, ...], list[str]] = {}
    for key in results.over:
        varied_in = tuple(row for row, of_row in rows.items() if any(key in cell.varied for cell in of_row))
        if varied_in:
            keys_by_rows.setdefault(varied_in, []).append(key)

    clauses = []
    for varied_in in sorted(keys_by_rows, key=len, reverse=True):
        others = [row for row in rows if row not in varied_in]
        clause = ", ".join(keys_by_rows[varied_in])
        if len(others) >= len(varied_in):
            clause += f" (only for {', '.join(varied_in)})"
        elif others:
            clause += f" (not for {', '.join(others)})"
        clauses.append(clause)
    if len(clauses) > _MOST_CLAUSES:
        clauses[_MOST_CLAUSES - 1 :] = ["and some rows' own settings, which choices.csv has"]
    if clauses:
        yield f"Chosen by validation: {'; '.join(clauses)}."


def budget_notes(results: Results, cells: Sequence[Cell]) -> Iterator[str]:
    """Yields how many candidates the cells had, unless each had just one. Unequal budgets are pointed out."""
    rows_by_budget: dict[int, list[str]] = {}
    for row, of_row in _by_row(results, cells).items():
        for budget in {cell.candidates for cell in of_row}:
            rows_by_budget.setdefault(budget, []).append(row)
    budgets = sorted(rows_by_budget)
    rows_named = sum(map(len, rows_by_budget.values()))
    if len(budgets) > _MOST_CLAUSES or (len(budgets) > 1 and rows_named > _MOST_ROWS_NAMED):
        yield f"The rows had different budgets, from {budgets[0]} to {budgets[-1]} candidates; summary.csv has each."
    elif len(budgets) > 1:
        clauses = [f"{_candidates(budget)} for {', '.join(rows_by_budget[budget])}" for budget in budgets]
        yield f"The rows had different budgets: {'; '.join(clauses)}."
    elif budgets and budgets[0] > 1:
        yield f"Each cell had {_candidates(budgets[0])}."


def _candidates(count: int) -> str:
    return "1 candidate" if count == 1 else f"{count} candidates"


def _by_row(results: Results, cells: Sequence[Cell]) -> dict[str, list[Cell]]:
    """Returns the cells by their row's label. An ensemble has no candidates of its own, and is left out."""
    rows: dict[str, list[Cell]] = {}
    for cell in cells:
        if not cell.is_ensemble:
            rows.setdefault(row_label(cell, results), []).append(cell)
    return rows
