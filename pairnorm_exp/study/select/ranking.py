"""Ranks methods by validation, and compares each with a baseline. By default, that is SGC with PairNorm."""

import math
from typing import NamedTuple

import pandas as pd

from ...plan.task import Task, task_settings
from .cells import Cell, rank
from .columns import comparable
from .differences import Difference, References, paired_difference

_DEFAULT_BASELINE = {"model": "sgc", "norm": "pairnorm", "impute": "zero"}


class Place(NamedTuple):
    """A cell in a ranking, with its difference from the baseline."""

    cell: Cell
    difference: Difference | None


def rankings(cells: list[Cell], references: References | None = None) -> list[list[Place]]:
    """Returns a ranking for each task among the cells of one dataset and split. The best comes first in each."""
    contests: dict[Task, list[Cell]] = {}
    for cell in sorted(cells, key=_order_of_tasks):
        contests.setdefault(cell.task, []).append(cell)
    return [_ranked(rivals, references) for rivals in contests.values()]


def _order_of_tasks(cell: Cell) -> tuple[float, str, list[str]]:
    return cell.rate, cell.metric.name, [comparable(value) for value in task_settings(cell.fixed).values()]


def _ranked(cells: list[Cell], references: References | None) -> list[Place]:
    if references is None:
        baseline = next(filter(_is_default_baseline, cells), None)
        references = {cell: baseline for cell in cells if baseline and cell is not baseline}
    best_first = sorted(cells, key=lambda cell: (math.inf,) if cell.chosen.empty else rank(cell.chosen))
    return [
        Place(cell, paired_difference(cell, references[cell]) if cell in references else None) for cell in best_first
    ]


def _is_default_baseline(cell: Cell) -> bool:
    return all((cell.trials[key] == value).all() for key, value in _DEFAULT_BASELINE.items())


def leaderboard_rows(panels: list[list[Cell]], references: References | None) -> pd.DataFrame:
    """Returns the rows of leaderboard.csv. Their seconds differ from run to run."""
    rows = []
    for cells in panels:
        for ranking in rankings(cells, references):
            rows += [_leaderboard_row(place, number) for number, place in enumerate(ranking, 1)]
    table = pd.DataFrame(rows).astype({"depth": "Int64"})
    table["plain_path"] = table.pop("plain_path")  # it stays last, even if a later row brings another metric's columns
    return table


def _leaderboard_row(place: Place, number: int) -> dict[str, object]:
    cell, difference = place
    scores = [f"val_{cell.metric.name}", f"test_{cell.metric.name}"]
    return {
        **cell.fixed,
        "rank": number,
        "depth": cell.usual_choice.depth if cell.choices else None,
        "trials": len(cell.trials) - cell.gaps,
        **cell.main_scores,
        "seconds": cell.trials.seconds.sum(),
        "difference": difference.mean if difference else math.nan,
        "low": difference.low if difference else math.nan,
        "high": difference.high if difference else math.nan,
        **{name: cell.chosen[name].mean() for name in scores},
        "plain_path": cell.on_plain_path,
    }
