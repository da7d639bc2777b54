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
    offsets = [find_offset(column[rows]) for column in columns]
    return offsets if any(offsets) else None


def find_offset(column: np.ndarray) -> float:
    """Returns 0 unless the middle half of the different values is narrow, and then a round number just below them.

    That number is far coarser than the values' spread. So it gives no single value away, and all splits can share it.
    """
    different = np.unique(column[np.isfinite(column)]).astype(np.float64)
    if len(different) < 2:
        return 0.0
    low, high = different[len(different) // 4], different[3 * len(different) // 4]
    reach = _NARROW * abs(low)
    if high - low >= reach:
        return 0.0
    least_nearby = different[np.searchsorted(different, low - reach)]
    step = 10.0 ** math.ceil(math.log10(10 * (high - low)))
    return math.floor(least_nearby / step) * step


def less_offsets(numbers: np.ndarray, offsets: Sequence[float] | None) -> np.ndarray:
    """Returns features in float32, which are rounded only after each column's offset has been subtracted.

    A value that differs from its column's offset by more than half of that, such as a 0 among times, becomes missing.
    It can only be a placeholder, and beside it all the others would be standardized to the same number.
    """
    if not offsets:
        return numbers.astype(np.float32)
    differences = numbers - np.array(offsets)
    is_placeholder = np.not_equal(offsets, 0) & (np.abs(differences) > np.abs(offsets) / 2)
    return np.where(is_placeholder, np.nan, differences).astype(np.float32)


def note_on_offsets(subject: str, offsets: Sequence[float]) -> str:
    """Returns the sentence that tells the user why a model gets other numbers than were given."""
    offset = next(filter(None, offsets))
    return f"{subject} has large values that differ little, so {offset:,.15g} is subtracted before they are rounded."


def note_on_feature_offsets(subject: str, offsets: Sequence[float]) -> str:
    """Returns what `note_on_offsets` does, and says what becomes of placeholders."""
    return f"{note_on_offsets(subject, offsets)} A value far from them, such as 0, counts as missing."
