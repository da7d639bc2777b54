"""Trials → the best by validation, per table cell. No test score is read here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

REPEATS = ["seed", "fold"]  # averaged, never chosen


@dataclass(frozen=True)
class Cell:
    fixed: dict[str, Any]  # the settings that all its trials share
    trials: pd.DataFrame
    chosen: pd.DataFrame  # the winning candidate, a row per seed and split; empty if none is complete

    @property
    def gaps(self) -> int:
        return int((self.trials.status != "ok").sum())


def groups(frame: pd.DataFrame, columns: Sequence[str]) -> list[pd.DataFrame]:
    """In order of first appearance; a missing value is a value like any other."""
    if not columns:
        return [frame]
    codes = [frame[column].map(repr) for column in columns]
    return [group for _, group in frame.groupby(codes, sort=False)]


def select(trials: pd.DataFrame, settings: Sequence[str], over: Sequence[str]) -> list[Cell]:
    """settings: the columns that tell trials apart, but for `REPEATS`. over: those that validation chooses."""
    fixed = [column for column in settings if column not in over]
    cells = []
    for cell in groups(trials, fixed):
        repeats = len(cell[REPEATS].drop_duplicates())
        complete = [one for one in groups(cell, over) if (one.status == "ok").sum() == repeats]
        cells.append(Cell(cell.iloc[0][fixed].to_dict(), cell, min(complete, key=rank, default=cell.iloc[:0])))
    return cells


def rank(candidate: pd.DataFrame) -> tuple[float, int, float]:
    """Lower is better: the mean validation score, then the shallower, then the smaller."""
    first = candidate.iloc[0]
    score = round(candidate[first.select_by].mean(), 12)  # equal counts must tie, whatever the order of the sum
    return (score if first.select_by == "val_loss" else -score, first.depth, 0 if pd.isna(first.scale) else first.scale)


def best_trial(cells: Sequence[Cell]) -> str | None:
    """The key of the first seed's trial of the best candidate of all cells."""
    best = min((cell.chosen for cell in cells if len(cell.chosen)), key=rank, default=None)
    return None if best is None else best.iloc[0]["key"]
