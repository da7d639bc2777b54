"""Ranks the methods on each of several datasets by their test scores, and averages each method's ranks."""

from typing import NamedTuple

import pandas as pd

from ..plan.task import may_be_chosen
from ..study.select.cells import Cell
from ..study.select.results import Results
from .naming import label, panel_of, traits

_DIGITS = 12  # mean scores are rounded, so that equal ones tie in any order of summing


class MethodRanks(NamedTuple):
    """Holds one method's rank in each panel, at one missing rate. The best has rank 1, and ties share their mean."""

    cells: list[Cell]
    ranks: list[float]

    @property
    def mean(self) -> float:
        return sum(self.ranks) / len(self.ranks)


def method_ranks(results: Results) -> list[MethodRanks]:
    """Returns the ranks of the methods that have a score in every panel. There are none for a single dataset."""
    if not results.has_several_datasets:
        return []
    panel_names = list(dict.fromkeys(panel_of(cell) for cell in results.cells))
    contests: dict[object, dict[str, dict[str, Cell]]] = {}  # the cells of each contest, by label and panel
    for cell in results.cells:
        if not pd.isna(_signed_score(cell)):
            by_label = contests.setdefault(_contest(cell, results), {})
            by_label.setdefault(label(cell.fixed, results), {})[panel_of(cell)] = cell

    ranked = []
    for by_label in contests.values():
        complete = [by_panel for by_panel in by_label.values() if len(by_panel) == len(panel_names)]
        rows = [[by_panel[panel] for panel in panel_names] for by_panel in complete]
        if len(rows) > 1:
            scores = pd.DataFrame([[_signed_score(cell) for cell in row] for row in rows])
            ranks = scores.round(_DIGITS).rank(ascending=False).to_numpy().tolist()
            ranked += [MethodRanks(row, own) for row, own in zip(rows, ranks, strict=True)]
    return ranked


def _contest(cell: Cell, results: Results) -> object:
    """Returns what rivals have to share: the missing rate, and whatever else of their task is swept."""
    return cell.rate, tuple(text for key, text in traits(cell.fixed, results).items() if not may_be_chosen(key))


def _signed_score(cell: Cell) -> float:
    """Returns the mean test score that a table shows, with such a sign that higher is better, or NaN if it has none."""
    return cell.headline.sign * cell.test_scores.mean()


def rank_rows(results: Results) -> pd.DataFrame | None:
    """Returns the rows of ranks.csv, or None if nothing is ranked."""
    ranked = method_ranks(results)
    if not ranked:
        return None
    names = [cell.fixed["dataset"] for cell in ranked[0].cells]
    if len(set(names)) < len(names):
        names = [panel_of(cell) for cell in ranked[0].cells]
    rows = []
    for method in ranked:
        first = method.cells[0]
        rows.append([label(first.fixed, results), first.rate, method.mean, *method.ranks])
    return pd.DataFrame(rows, columns=["method", "missing_rate", "mean_rank", *(f"rank_{name}" for name in names)])
