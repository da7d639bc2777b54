"""Compares a cell with guessing, with the published figures, and with the edge of its grid."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ...plan.metrics import METRICS, Metric
from .cells import Cell
from .columns import comparable

_ROUNDING = 1e-9  # two mean scores that differ by less are equal

_WHOLE_GRAPH = {"impute": "zero", "missing_pattern": "outside_train", "dataset.largest_component": False}
# For each file of figures: their source, and the settings that they all have.
_PUBLISHED: dict[str, tuple[str, dict[str, object]]] = {
    "table1": ("Table 1 of Zhao and Akoglu, ICLR 2020", {"split": "paper", **_WHOLE_GRAPH}),
    "depths": ("VITA-Group/Deep_GCN_Benchmarking (Chen et al., 2022), 100 runs", {"split": "public", **_WHOLE_GRAPH}),
    "imputation": (
        "Um et al., 2023 and 2025, as quoted in harisA1/graph-imputation, and ssjcode/FSD-CAP's table; ten draws",
        {"split": "development", "missing_pattern": "anywhere", "dataset.largest_component": True, "depth": 3},
    ),
    "tuned": ("Luo, Shi and Wu, NeurIPS 2024", _WHOLE_GRAPH),
}


def no_better_than_guessing(cell: Cell) -> bool:
    """Says whether saying the same of every node scores as well, in the metric that was selected by.

    For a loss or an error, accuracy or R² decides.
    """
    name = cell.headline.name
    return bool(cell.chosen[f"test_{name}"].mean() <= cell.chosen[f"guess_{name}"].mean() + _ROUNDING)


class Published(NamedTuple):
    """Holds a test score that others have published."""

    score: float
    metric: Metric
    depth: int
    source: str


@cache
def _read_figures(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name(f"published_{name}.csv"), comment="#")


def published(cell: Cell) -> Published | None:
    """Returns the published figure for this cell, if there is one.

    It is the figure at the cell's depth, unless validation chose the depth in the paper too.
    """
    if cell.chosen.empty or not cell.has_accuracy or "model" not in cell.fixed or "norm" not in cell.fixed:
        return None
    trial = cell.usual_choice
    if trial.split == "development":
        name = "imputation"
    elif trial.model.startswith("tuned_"):
        name = "tuned"
    elif "depth" in cell.fixed:
        name = "depths"
    else:
        name = "table1"
    source, settings = _PUBLISHED[name]
    figures = _read_figures(name)

    outcomes = ["score"] if "depth" in cell.fixed or name == "tuned" else ["score", "depth"]
    keys = [key for key in figures if key not in outcomes]
    matches = (figures[keys] == trial[keys].to_numpy()).all(axis=1)
    rows = figures[matches]
    if rows.empty or any(trial[key] != value for key, value in settings.items()):
        return None
    metric = cell.metric if "select_by" in keys else METRICS["acc"]
    return Published(rows.score.iloc[0], metric, rows.depth.iloc[0], source)


def at_top_of_grid(cell: Cell) -> list[str]:
    """Returns those of "depth" and "scale" for which the most frequent choice has the largest of several values."""
    keys = []
    for key in ("depth", "scale"):
        grid = cell.trials[key]
        if grid.nunique() > 1 and cell.usual_choice[key] == grid.max():
            keys.append(key)
    return keys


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

    groups = [group for group in by_other_settings.values() if were_trained_apart(group)]
    return bool(groups) and all(have_same_losses(group) for group in groups)
