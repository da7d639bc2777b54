"""Trials → the best by validation, per table cell. No test score has a part in the choice."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ..plan.job import SPLIT_SEED, defines_task
from ..plan.metrics import METRICS, Metric, criterion
from .columns import comparable

SPLITS = [SPLIT_SEED, "fold"]
REPEATS = ["seed", *SPLITS]  # averaged, never chosen


@dataclass(frozen=True, eq=False)
class Cell:
    fixed: dict[str, Any]  # the settings that all its trials share
    trials: pd.DataFrame
    chosen: pd.DataFrame  # the winning candidate, a row per seed and split; empty if none is complete
    short: int = 0  # candidates that were never planned with all of the cell's seeds and splits

    @cached_property
    def gaps(self) -> int:
        return int((self.trials.status != "ok").sum())

    @property
    def splits(self) -> set[tuple[int, ...]]:
        return set(zip(*(self.chosen[key] for key in SPLITS), strict=True))

    @property
    def rate(self) -> float:
        return self.fixed["missing_rate"]

    @property
    def task(self) -> tuple[str, ...]:
        """Equal for the cells whose scores can be compared."""
        return tuple(comparable(value) for key, value in self.fixed.items() if defines_task(key) and key != "select_by")

    @property
    def metric(self) -> Metric:
        return criterion(self.fixed["select_by"])

    @property
    def headline(self) -> Metric:
        """What a table shows: the metric that was selected by or, for a loss, accuracy."""
        return self.metric if self.metric.sign > 0 else METRICS["acc"]

    @property
    def accuracies(self) -> dict[str, float]:
        chosen = self.chosen
        return {"val_acc": chosen.val_acc.mean(), "test_acc": chosen.test_acc.mean(), "test_std": chosen.test_acc.std()}


def groups(frame: pd.DataFrame, columns: Sequence[str]) -> list[pd.DataFrame]:
    """In order of first appearance; a missing value is a value like any other."""
    places: dict[tuple[str, ...], list[int]] = {}
    for place, *values in zip(range(len(frame)), *(frame[column].tolist() for column in columns), strict=True):
        places.setdefault(tuple(map(comparable, values)), []).append(place)
    return [frame] if len(places) == 1 else [frame.take(rows) for rows in places.values()]


def select(trials: pd.DataFrame, settings: Sequence[str], over: Sequence[str]) -> list[Cell]:
    """settings: the columns that tell trials apart, but for `REPEATS`. over: those that validation chooses."""
    fixed = [column for column in settings if column not in over]
    cells = []
    for cell in groups(trials, fixed):
        repeats = len(set(zip(*(cell[key] for key in REPEATS), strict=True)))
        candidates = groups(cell, over)
        best = min((c for c in candidates if (c.status == "ok").sum() == repeats), key=rank, default=cell.iloc[:0])
        cells.append(Cell(cell.iloc[0][fixed].to_dict(), cell, best, sum(len(c) < repeats for c in candidates)))
    return cells


def validation_mean(candidate: pd.DataFrame) -> float:
    return round(candidate[candidate.select_by.iloc[0]].mean(), 12)  # equal counts must tie, whatever the sum's order


def rank(candidate: pd.DataFrame) -> tuple[float, int, float]:
    """Lower is better: the mean validation score, then the shallower, then the smaller."""
    sign, scale = criterion(candidate.select_by.iloc[0]).sign, candidate.scale.iloc[0]
    return -sign * validation_mean(candidate), candidate.depth.iloc[0], 0 if pd.isna(scale) else scale


def best_trial(cells: Sequence[Cell]) -> str | None:
    """The key of the first seed's trial of the best candidate of all cells."""
    best = min((cell.chosen for cell in cells if len(cell.chosen)), key=rank, default=None)
    return None if best is None else best.iloc[0]["key"]
