"""What may be claimed: paired differences, the paper's figures, and choices at the edge of a grid."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from ..plan import within
from .cells import REPEATS, SPLITS, Cell
from .columns import comparable

_WHOLE_GRAPH = {"impute": "zero", "missing_pattern": "outside_train", "dataset.largest_component": False}
# For each file of figures: their source, and the settings that they all have.
_PUBLISHED: dict[str, tuple[str, dict[str, object]]] = {
    "table1": ("Table 1 of Zhao and Akoglu, ICLR 2020", {"split": "paper", **_WHOLE_GRAPH}),
    "depths": ("VITA-Group/Deep_GCN_Benchmarking (Chen et al., 2022), 100 runs", {"split": "public", **_WHOLE_GRAPH}),
    "imputation": (
        "Um et al., 2023 and 2025, as quoted in harisA1/graph-imputation, and ssjcode/FSD-CAP's table; ten draws",
        {"split": "development", "missing_pattern": "anywhere", "dataset.largest_component": True, "depth": 3},
    ),
}


class Difference(NamedTuple):
    """In the test value of the metric that was selected by."""

    mean: float
    low: float  # of the 95 % interval; NaN with one pair
    high: float
    pairs: int
    over_splits: bool  # else the pairs are seeds
    verdict: str  # better, worse, or empty if the interval holds 0
    p_value: float  # two-sided, uncorrected; NaN with one pair


def paired_difference(cell: Cell, reference: Cell) -> Difference | None:
    """Student's t over the runs that both have; a pair shares its mask of missing features.

    The seeds of one split share its test nodes. So with several splits, each split's mean is one observation.
    """
    metric = cell.metric
    ours, theirs = (one.chosen.set_index(REPEATS)[f"test_{metric.name}"] for one in (cell, reference))
    by_run = (ours - theirs).dropna()
    by_split = by_run.groupby(SPLITS).mean()
    differences = by_split if len(by_split) > 1 else by_run
    if not (n := len(differences)):
        return None
    mean, error = differences.mean(), differences.std() / math.sqrt(n)
    half = stdtrit(n - 1, 0.975) * error if n > 1 else math.nan
    p_value = 2 * stdtr(n - 1, -abs(mean) / error) if error else float(not mean)
    verdict = "" if not abs(mean) > half else "better" if metric.sign * mean > 0 else "worse"
    return Difference(mean, mean - half, mean + half, n, len(by_split) > 1, verdict, p_value)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction for testing all of these. NaN is no test."""
    rising = pd.Series(p_values, dtype=float).dropna().sort_values()
    corrected = (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1)
    return corrected.reindex(range(len(p_values))).tolist()


def against_no_norm(cells: list[Cell]) -> Iterator[tuple[Cell, Difference]]:
    """Each cell with a norm, against the one that differs from it only in having none."""

    def rest(cell: Cell) -> str:
        return repr([comparable(value) for key, value in cell.fixed.items() if not within(key, ("norm", "scale"))])

    plain = {rest(cell): cell for cell in cells if cell.fixed.get("norm") == "none"}
    for cell in cells:
        reference = plain.get(rest(cell))
        if reference and reference is not cell and (difference := paired_difference(cell, reference)):
            yield cell, difference


def no_better_than_guessing(cell: Cell) -> bool:
    """By the metric that was selected by. A loss depends on confidence too, so for it accuracy decides."""
    name = cell.headline.name
    return bool(cell.chosen[f"test_{name}"].mean() <= cell.chosen[f"guess_{name}"].mean() + 1e-9)


class Published(NamedTuple):
    accuracy: float
    depth: int
    source: str


@cache
def _figures(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name(f"published_{name}.csv"), comment="#")


def published(cell: Cell) -> Published | None:
    """The figure for this cell: at its depth if that is fixed, else at the depth that the paper's validation chose."""
    if cell.chosen.empty or not {"model", "norm"} <= cell.fixed.keys():
        return None
    first = cell.chosen.iloc[0]
    name = "imputation" if first.split == "development" else "depths" if "depth" in cell.fixed else "table1"
    (source, settings), figures = _PUBLISHED[name], _figures(name)
    keys = [key for key in figures if key != "test_acc" and (key != "depth" or key in cell.fixed)]
    rows = figures[(figures[keys] == first[keys].to_numpy()).all(axis=1)]
    if rows.empty or any(first[key] != value for key, value in settings.items()):
        return None
    return Published(rows.test_acc.iloc[0], rows.depth.iloc[0], source)


def at_top_of_grid(cell: Cell) -> list[str]:
    """Which of depth and scale took the largest of several values."""
    grids = {key: cell.trials[key] for key in ("depth", "scale")}
    return [key for key, grid in grids.items() if grid.nunique() > 1 and cell.chosen[key].iloc[0] == grid.max()]


def without_effect(cells: list[Cell], key: str) -> bool:
    """Whether the cells that differ only in this setting, each with trials of its own, have the very same losses."""
    alike: dict[str, list[Cell]] = {}
    for cell in cells:
        alike.setdefault(repr([comparable(value) for k, value in cell.fixed.items() if k != key]), []).append(cell)
    sets = [group for group in alike.values() if len({cell.trials.key.iloc[0] for cell in group}) > 1]
    return bool(sets) and all(len({tuple(cell.trials.val_loss) for cell in group}) == 1 for group in sets)
