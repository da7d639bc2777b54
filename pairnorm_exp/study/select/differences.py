"""Tests whether two cells differ, by pairing their runs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from ...plan import within
from .cells import REPEATS, SPLITS, Cell
from .columns import comparable

SIGNIFICANCE = 0.05
_UPPER_QUANTILE = 0.975  # of a two-sided 95 % interval
_SCORE_PRECISION = float(np.finfo(np.float32).eps)  # a score may have been computed in single precision

References = dict[Cell, Cell]  # what each cell is compared with


class Difference(NamedTuple):
    """Holds a cell's paired difference from another, in the test value of the metric that was selected by."""

    reference: Cell
    mean: float
    low: float  # of the 95 % interval; NaN with one pair, or if all pairs differ by the same amount
    high: float
    pairs: int
    over_splits: bool  # else the pairs are the seeds of one split
    p_uncorrected: float  # two-sided; NaN if the interval is
    p_value: float  # corrected for all the tests that were made together with this one

    @property
    def has_interval(self) -> bool:
        """Whether the interval and the p-values are defined."""
        return not math.isnan(self.low)

    @property
    def verdict(self) -> str:
        """What the test allows one to claim, if anything. The seeds of one split say nothing about other splits."""
        if not self.p_value < SIGNIFICANCE:
            return ""
        word = "better" if self.reference.metric.sign * self.mean > 0 else "worse"
        return word if self.over_splits else f"{word} on this split"


def compare(references: References) -> dict[Cell, Difference]:
    """Tests each cell against its reference, with Holm's correction. Pairs without a common run are left out."""
    tests = {cell: paired_difference(cell, reference) for cell, reference in references.items()}
    differences = {cell: difference for cell, difference in tests.items() if difference}
    p_values = holm([difference.p_uncorrected for difference in differences.values()])
    return {cell: differences[cell]._replace(p_value=p) for cell, p in zip(differences, p_values, strict=True)}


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
    return Difference(
        reference=reference,
        mean=mean,
        low=mean - half_width,
        high=mean + half_width,
        pairs=pairs,
        over_splits=over_splits,
        p_uncorrected=p_value,
        p_value=p_value,
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Returns the p-values after Holm's step-down correction for testing all of them. NaN is no test, and stays."""
    rising = pd.Series(p_values, dtype=float).dropna().sort_values()
    tests_left = np.arange(len(rising), 0, -1)
    corrected = (rising * tests_left).cummax().clip(upper=1)
    return corrected.reindex(range(len(p_values))).tolist()


def against_no_norm(cells: Sequence[Cell]) -> References:
    """Returns, for each cell with a norm, the cell that differs from it only in having none."""

    def other_settings(cell: Cell) -> str:
        return repr([comparable(value) for key, value in cell.fixed.items() if not within(key, ("norm", "scale"))])

    without_norm = {other_settings(cell): cell for cell in cells if cell.fixed.get("norm") == "none"}
    with_norm = {cell: other_settings(cell) for cell in cells if cell.fixed.get("norm") != "none"}
    return {cell: without_norm[settings] for cell, settings in with_norm.items() if settings in without_norm}
