"""Finds the least and the greatest value among each node's neighbours."""

import numpy as np

from .cores import over_rows
from .simd import inner
from .sparse import Csr, Sparse


def neighbours_extremes(links: Sparse, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the minimum and the maximum of each column of x over each row's entries in `links`.

    NaN is ignored, and is the result where there is no other value.
    """
    assert len(x) == links.shape[1]
    shape = links.shape[0], x.shape[1]
    minimum = np.full(shape, np.inf, np.float32)
    maximum = np.full(shape, -np.inf, np.float32)
    over_rows(_extremes_of_rows, len(minimum), links.csr, x, minimum, maximum)
    has_no_value = minimum > maximum
    minimum[has_no_value] = maximum[has_no_value] = np.nan
    return minimum, maximum


@inner
def _extremes_of_rows(lo: int, hi: int, links: Csr, x: np.ndarray, minimum: np.ndarray, maximum: np.ndarray) -> None:
    starts, columns, _ = links
    for row in range(lo, hi):
        least = minimum[row]
        greatest = maximum[row]
        for entry in range(starts[row], starts[row + 1]):
            values = x[columns[entry]]
            for j in range(len(values)):  # a comparison with NaN is false, and the compiler vectorizes this form
                least[j] = values[j] if values[j] < least[j] else least[j]
                greatest[j] = values[j] if values[j] > greatest[j] else greatest[j]
