"""Keeps numbers apart that are large beside their differences, such as times near 1,700,000,000.

Models compute in float32, which has seven digits. So such a column loses an offset before it is rounded, and a saved
model subtracts the same from later rows. All other columns keep their numbers.
"""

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


def in_float32(numbers: np.ndarray, offsets: Sequence[float] | None) -> np.ndarray:
    """Returns the numbers less their columns' offsets, and only then rounded."""
    return (numbers - np.array(offsets) if offsets else numbers).astype(np.float32)


def note_on_offsets(subject: str, offsets: Sequence[float]) -> str:
    """Returns the sentence that tells the user why a model gets other numbers than were given."""
    offset = next(filter(None, offsets))
    return f"{subject} is large beside its differences, so models get it less an offset ({offset:,.15g})."


def _offset_of(column: np.ndarray) -> float:
    """Returns the least of the usual values if the middle half of the different values is narrow, and else 0."""
    different = np.unique(column[np.isfinite(column)]).astype(np.float64)
    if len(different) < 2:
        return 0.0
    low, high = different[len(different) // 4], different[3 * len(different) // 4]
    reach = _NARROW * abs(low)
    if high - low >= reach:
        return 0.0
    return float(different[np.searchsorted(different, low - reach)])
