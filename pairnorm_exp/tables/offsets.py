"""Keeps numbers apart that are large beside their differences, such as times near 1,700,000,000.

Models compute in float32, which has seven digits. So an offset is subtracted from such a column before it is rounded,
and a saved model subtracts the same from later rows. All other columns keep their numbers.
"""

import math
from collections.abc import Sequence

import numpy as np

_NARROW = 2.0**-12  # of the numbers' size. Within that, float32 has only some 4,000 steps


def find_offsets(numbers: np.ndarray, rows: np.ndarray | slice = slice(None)) -> list[float] | None:
    """Returns what to subtract from each column, judged by these rows, or None if that is 0 for all.

    Args:
        numbers: The values before any rounding, as (rows,) or (rows, columns), with NaN where one is missing.
    """
    columns = numbers.reshape(len(numbers), -1).T
    offsets = [_offset_of(column[rows]) for column in columns]
    return offsets if any(offsets) else None


def find_label_offset(labels: np.ndarray) -> float:
    """Returns what to subtract from labels that are numbers. All splits share it, and so does a refitted model.

    It is a round number, far coarser than the labels' spread, so that it gives no test label away.
    """
    offset = _offset_of(labels)
    if not offset:
        return 0.0
    low, high = _middle_half(_different_values(labels))
    step = 10.0 ** math.ceil(math.log10(10 * (high - low)))
    return math.floor(offset / step) * step


def in_float32(numbers: np.ndarray, offsets: Sequence[float] | None) -> np.ndarray:
    """Subtracts each column's offset, and only then rounds the numbers."""
    return (numbers - np.array(offsets) if offsets else numbers).astype(np.float32)


def note_on_offsets(subject: str, offsets: Sequence[float]) -> str:
    """Returns the sentence that tells the user why a model gets other numbers than were given."""
    offset = next(filter(None, offsets))
    return f"{subject} has large values that differ little, so {offset:,.15g} is subtracted before they are rounded."


def _offset_of(column: np.ndarray) -> float:
    """Returns 0 unless the middle half of the different values is narrow.

    The offset is then the least value near that half, so that a stray 0 does not count.
    """
    different = _different_values(column)
    if len(different) < 2:
        return 0.0
    low, high = _middle_half(different)
    reach = _NARROW * abs(low)
    if high - low >= reach:
        return 0.0
    return float(different[np.searchsorted(different, low - reach)])


def _different_values(column: np.ndarray) -> np.ndarray:
    return np.unique(column[np.isfinite(column)]).astype(np.float64)


def _middle_half(rising: np.ndarray) -> tuple[float, float]:
    """Returns the lower and the upper quartile."""
    return rising[len(rising) // 4], rising[3 * len(rising) // 4]
