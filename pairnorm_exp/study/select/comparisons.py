"""Compares a cell with guessing, with the edge of its grid, and with the cells beside it."""

import pandas as pd

from .cells import Cell, groups, rank
from .columns import comparable

_ROUNDING = 1e-9  # two mean scores that differ by less are equal
_LEAST_GAIN = 0.01  # of the validation score itself, for which a larger grid is worth a try


def no_better_than_guessing(cell: Cell) -> bool:
    """Says whether saying the same of every node scores as well, in the metric that was selected by.

    For a loss or an error, accuracy or R² decides.
    """
    name = cell.headline.name
    return bool(cell.chosen[f"test_{name}"].mean() <= cell.chosen[f"guess_{name}"].mean() + _ROUNDING)


def is_still_rising(cell: Cell, key: str) -> bool:
    """Says whether the largest of three or more values of a setting validates clearly better than all the others."""
    finished = cell.trials[cell.trials.status == "ok"]
    values = finished[key]
    chosen = cell.usual_choice[key]
    if values.nunique() < 3 or pd.isna(chosen) or chosen != values.max():
        return False

    def best_loss(is_among: pd.Series) -> float:
        return min(rank(candidate)[0] for candidate in groups(finished[is_among], cell.over))

    at_top, below = best_loss(values == values.max()), best_loss(values < values.max())
    return below - at_top > _LEAST_GAIN * abs(at_top)


def without_effect(cells: list[Cell], key: str) -> bool:
    """Says whether cells that differ only in this setting, each with trials of its own, have the very same losses."""
    by_other_settings: dict[str, list[Cell]] = {}
    for cell in cells:
        other_settings = repr([comparable(value) for other, value in cell.fixed.items() if other != key])
        by_other_settings.setdefault(other_settings, []).append(cell)

    def were_trained_apart(group: list[Cell]) -> bool:
        return len({cell.trials.key.iloc[0] for cell in group}) > 1

    def have_same_losses(group: list[Cell]) -> bool:
        return len({tuple(cell.trials.val_loss) for cell in group}) == 1

    compared = [group for group in by_other_settings.values() if were_trained_apart(group)]
    return bool(compared) and all(have_same_losses(group) for group in compared)
