"""Decides what may be claimed: paired differences, the paper's figures, and choices at the edge of a grid."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from ...plan import within
from ...plan.metrics import METRICS, Metric
from .cells import REPEATS, SPLITS, Cell
from .columns import comparable

_UPPER_QUANTILE = 0.975  # of a two-sided 95 % interval
_ROUNDING = 1e-9  # two mean scores that differ by less are equal
_SCORE_PRECISION = float(np.finfo(np.float32).eps)  # a score may have been computed in single precision

_WHOLE_GRAPH = {"impute": "zero", "missing_pattern": "outside_train", "dataset.largest_component": False}
# For each file of figures: their source, and the settings that they all have.
_PUBLISHED: dict[str, tuple[str, dict[str, object]]] = {
    "table1": ("Table 1 of Zhao and Akoglu, ICLR 2020", {"split": "paper", **_WHOLE_GRAPH}),
    "depths": ("VITA-Group/Deep_GCN_Benchmarking (Chen et al., 2022), 100 runs", {"split": "public", **_WHOLE_GRAPH}),
    "imputation": (
        "Um et al., 2023 and 2025, as quoted in harisA1/graph-imputation, and ssjcode/FSD-CAP's table; ten draws",
        {"split": "development", "missing_pattern": "anywhere", "dataset.largest_component": True, "depth": 3},
    ),
    "tuned": ("Luo, Shi and Wu, NeurIPS 2024, whose planetoid splits are other draws than ours", _WHOLE_GRAPH),
}


class Difference(NamedTuple):
    """Holds a paired difference between two cells, in the test value of the metric that was selected by."""

    mean: float
    low: float  # of the 95 % interval; NaN with one pair, or if all pairs differ by the same amount
    high: float
    pairs: int
    over_splits: bool  # else the pairs are seeds
    verdict: str  # better, worse, or empty if the interval holds 0 or is undefined
    p_value: float  # two-sided, uncorrected; NaN if the interval is

    @property
    def has_interval(self) -> bool:
        """Whether the interval and the p-value are defined."""
        return not math.isnan(self.low)


def paired_difference(cell: Cell, reference: Cell) -> Difference | None:
    """Returns Student's paired t-test over the runs that both cells have, or None if they share none.

    A pair shares its mask of missing features. The seeds of one split share its test nodes, so with several splits,
    each split's mean is one observation.
    """
    metric = cell.metric
    score = f"test_{metric.name}"
    ours = cell.chosen.set_index(REPEATS)[score]
    theirs = reference.chosen.set_index(REPEATS)[score]
    by_run = (ours - theirs).dropna()
    by_split = by_run.groupby(SPLITS).mean()
    over_splits = len(by_split) > 1
    differences = by_split if over_splits else by_run
    pairs = len(differences)
    if pairs == 0:
        return None

    mean = differences.mean()
    # Two differences are made of four scores, and rounding moves each by up to half the precision.
    rounding = 2 * _SCORE_PRECISION * max(ours.abs().max(), theirs.abs().max())
    if differences.max() - differences.min() > rounding:
        standard_error = differences.std() / math.sqrt(pairs)
        half_width = stdtrit(pairs - 1, _UPPER_QUANTILE) * standard_error
        p_value = 2 * stdtr(pairs - 1, -abs(mean) / standard_error)
    else:  # the t statistic divides by the spread of the differences, and they have none
        half_width = math.nan
        p_value = math.nan
    verdict = ""
    if abs(mean) > half_width:
        verdict = "better" if metric.sign * mean > 0 else "worse"
    return Difference(
        mean=mean,
        low=mean - half_width,
        high=mean + half_width,
        pairs=pairs,
        over_splits=over_splits,
        verdict=verdict,
        p_value=p_value,
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Returns the p-values after Holm's step-down correction for testing all of them. NaN is no test, and stays."""
    rising = pd.Series(p_values, dtype=float).dropna().sort_values()
    tests_left = np.arange(len(rising), 0, -1)
    corrected = (rising * tests_left).cummax().clip(upper=1)
    return corrected.reindex(range(len(p_values))).tolist()


def against_no_norm(cells: list[Cell]) -> Iterator[tuple[Cell, Difference]]:
    """Yields each cell with a norm, and its difference from the cell that differs from it only in having none."""

    def other_settings(cell: Cell) -> str:
        return repr([comparable(value) for key, value in cell.fixed.items() if not within(key, ("norm", "scale"))])

    without_norm = {other_settings(cell): cell for cell in cells if cell.fixed.get("norm") == "none"}
    for cell in cells:
        reference = without_norm.get(other_settings(cell))
        if reference is None or reference is cell:
            continue
        difference = paired_difference(cell, reference)
        if difference:
            yield cell, difference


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
    if cell.chosen.empty or cell.is_regression or "model" not in cell.fixed or "norm" not in cell.fixed:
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
