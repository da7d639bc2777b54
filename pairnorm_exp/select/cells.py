"""Groups trials into the cells of a table, and chooses the best in each. No test score has a part in the choice."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ..plan.metrics import Metric, headline, main_metric
from ..plan.task import SPLIT_SEED, Task
from .columns import comparable

# These are the columns that hold a trial's `Repeat`. They are averaged, and never chosen.
SPLITS = [SPLIT_SEED, "fold"]
REPEATS = ["seed", *SPLITS]


@dataclass(frozen=True, eq=False)
class Cell:
    """The trials of one task among whose methods validation chooses. A method with all its repeats is a candidate."""

    fixed: dict[str, Any]  # the settings that all its trials share
    trials: pd.DataFrame
    chosen: pd.DataFrame  # the winning candidate, with a row for each repeat; empty if no candidate is complete
    short: int = 0  # the candidates that were never planned with all of the cell's repeats

    @cached_property
    def gaps(self) -> int:
        """The number of its trials that failed or are unfinished."""
        return int((self.trials.status != "ok").sum())

    @property
    def on_plain_path(self) -> bool:
        """Whether any of its finished trials trained a network on the plain path, which is slower than a fast path."""
        return bool(self.trials.on_plain_path[self.trials.status == "ok"].any())

    @property
    def splits(self) -> set[tuple[int, ...]]:
        """The splits that the chosen candidate was tried on."""
        return set(zip(*(self.chosen[key] for key in SPLITS), strict=True))

    @property
    def rate(self) -> float:
        return self.fixed["missing_rate"]

    @cached_property
    def task(self) -> Task:
        """The task, as far as the table's columns tell it. The scores of cells with equal tasks can be compared."""
        return Task.of(self.fixed)

    @property
    def metric(self) -> Metric:
        """The metric that was selected by."""
        return self.trials.metric.iloc[0]

    @property
    def headline(self) -> Metric:
        """The metric that a table shows."""
        return headline(self.metric)

    @property
    def test_scores(self) -> pd.Series:
        """The chosen candidate's test score in each of its runs, in the `headline` metric."""
        return self.chosen[f"test_{self.headline.name}"]

    @property
    def is_regression(self) -> bool:
        return self.metric.of_numbers

    @property
    def main_scores(self) -> dict[str, float]:
        """The chosen candidate's mean accuracies or R², and the spread of its test score."""
        val, test = (f"{part}_{main_metric(self.is_regression).name}" for part in ("val", "test"))
        return {val: self.chosen[val].mean(), test: self.chosen[test].mean(), "test_std": self.chosen[test].std()}


def groups(frame: pd.DataFrame, columns: Sequence[str]) -> list[pd.DataFrame]:
    """Groups the rows by these columns, in order of first appearance. A missing value is a value like any other."""
    values_by_column = [frame[column].tolist() for column in columns]
    rows_by_values: dict[tuple[str, ...], list[int]] = {}
    for row in range(len(frame)):
        values = tuple(comparable(column[row]) for column in values_by_column)
        rows_by_values.setdefault(values, []).append(row)
    if len(rows_by_values) == 1:
        return [frame]
    return [frame.take(rows) for rows in rows_by_values.values()]


def select(trials: pd.DataFrame, settings: Sequence[str], over: Sequence[str]) -> list[Cell]:
    """Returns a cell for each value of the settings that validation does not choose.

    Args:
        settings: the columns that tell trials apart, but for `REPEATS`.
        over: those of them that validation chooses.
    """
    fixed = [column for column in settings if column not in over]
    cells = []
    for rows in groups(trials, fixed):
        repeats = len(set(zip(*(rows[key] for key in REPEATS), strict=True)))
        candidates = groups(rows, over)
        complete = [candidate for candidate in candidates if (candidate.status == "ok").sum() == repeats]
        cell = Cell(
            fixed=rows.iloc[0][fixed].to_dict(),
            trials=rows,
            chosen=min(complete, key=rank, default=rows.iloc[:0]),
            short=sum(len(candidate) < repeats for candidate in candidates),
        )
        cells.append(cell)
    return cells


def validation_mean(candidate: pd.DataFrame) -> float:
    """Returns a candidate's mean validation score. It is rounded, so that equal counts tie in any order of summing."""
    return round(candidate[candidate.select_by.iloc[0]].mean(), 12)


def rank(candidate: pd.DataFrame) -> tuple[float, int, float]:
    """Returns a key that sorts the best mean validation score first. Ties go to the shallower, then the smaller."""
    sign = candidate.metric.iloc[0].sign
    scale = candidate.scale.iloc[0]
    return -sign * validation_mean(candidate), candidate.depth.iloc[0], 0 if pd.isna(scale) else scale


def best_cell(cells: Sequence[Cell]) -> Cell | None:
    """Returns validation's pick among these cells, which are all of one task, or None if none has a candidate."""
    return min((cell for cell in cells if len(cell.chosen)), key=lambda cell: rank(cell.chosen), default=None)


def picks(cells: Sequence[Cell]) -> list[Cell]:
    """Returns validation's pick for each task that has several of these cells to pick from."""
    by_task: dict[Task, list[Cell]] = {}
    for cell in cells:
        by_task.setdefault(cell.task, []).append(cell)
    best = [best_cell(rivals) for rivals in by_task.values() if len(rivals) > 1]
    return [cell for cell in best if cell]


def best_trial(cells: Sequence[Cell]) -> str | None:
    """Returns the key of the first repeat of the best candidate in these cells, which are all of one task."""
    best = best_cell(cells)
    return None if best is None else best.chosen.iloc[0]["key"]
