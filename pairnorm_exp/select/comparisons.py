"""What may be claimed: paired differences, the paper's figures, and choices at the edge of a grid."""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from scipy.special import stdtrit

from .cells import REPEATS, Cell

_PAPERS_PROBLEM = {"split": "paper", "impute": "zero", "missing_pattern": "outside_train"}


class Difference(NamedTuple):
    mean: float
    low: float  # of the 95 % interval; NaN with one pair
    high: float
    pairs: int


def paired_difference(cell: Cell, reference: Cell) -> Difference:
    """Student's t over the seeds and splits that both have; a pair shares its mask of missing features."""
    ours, theirs = (one.chosen.set_index(REPEATS).test_acc for one in (cell, reference))
    differences = (ours - theirs).dropna()
    n = len(differences)
    half = stdtrit(n - 1, 0.975) * differences.std() / math.sqrt(n) if n > 1 else math.nan
    return Difference(differences.mean(), differences.mean() - half, differences.mean() + half, n)


def without_norm(cell: Cell, cells: list[Cell]) -> Cell | None:
    """The cell that differs from this one only in having no norm."""

    def rest(one: Cell) -> str:
        return repr({key: value for key, value in one.fixed.items() if key not in ("norm", "scale")})

    if cell.fixed.get("norm", "none") == "none":
        return None
    return next((other for other in cells if other.fixed["norm"] == "none" and rest(other) == rest(cell)), None)


@cache
def _table1() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("published_table1.csv"), comment="#")


def published(cell: Cell) -> tuple[float, int] | None:
    """The paper's accuracy and depth, if it has this cell."""
    if cell.chosen.empty or not {"model", "norm"} <= cell.fixed.keys() or "depth" in cell.fixed:
        return None
    first, keys = cell.chosen.iloc[0], ["dataset", "model", "norm", "missing_rate"]
    rows = _table1()[(_table1()[keys] == first[keys].to_numpy()).all(axis=1)]
    if rows.empty or any(first[key] != value for key, value in _PAPERS_PROBLEM.items()):
        return None
    return rows.test_acc.iloc[0], rows.depth.iloc[0]


def at_top_of_grid(cell: Cell) -> list[str]:
    """Which of depth and scale took the largest of several values."""
    if cell.chosen.empty:
        return []
    grids = {key: cell.trials[key] for key in ("depth", "scale")}
    return [key for key, grid in grids.items() if grid.nunique() > 1 and cell.chosen[key].iloc[0] == grid.max()]
