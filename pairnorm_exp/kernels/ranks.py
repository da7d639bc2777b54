"""Counts how many of a column's quantiles lie below each of its values."""

import numpy as np

from .cores import over_rows
from .simd import inner


def doubled_ranks(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Returns, for each value, the number of knots below it plus the number at or below it. NaN stays NaN.

    Args:
        x: (rows, columns).
        knots: (columns, knots).
    """
    assert x.shape[1] == len(knots)
    out = np.empty_like(x)
    over_rows(_count_knots, len(x), x, knots, out)
    return out


@inner
def _count_knots(lo: int, hi: int, x: np.ndarray, knots: np.ndarray, out: np.ndarray) -> None:
    """Counting has no branches and is vectorized. So for a hundred knots it is quicker than a binary search."""
    for row in range(lo, hi):
        for column in range(x.shape[1]):
            value = x[row, column]
            if np.isnan(value):
                out[row, column] = value
                continue
            count = np.int32(0)
            for k in range(knots.shape[1]):
                count = np.int32(count + np.int32(knots[column, k] < value) + np.int32(knots[column, k] <= value))
            out[row, column] = count
