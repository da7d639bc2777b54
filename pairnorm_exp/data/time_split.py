"""Divides nodes by their time, so that the past trains and the latest nodes are tested."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..errors import DataError


def cut_by_time(nodes: Tensor, times: np.ndarray, shares: Sequence[float]) -> list[Tensor]:
    """Returns the nodes in one part more than there are shares, the earliest first. One time is never divided.

    Args:
        shares: those of all parts but the last.
    """
    own_times = times[nodes.numpy()]
    different = len(np.unique(own_times))
    if different <= len(shares):
        raise DataError(
            f"dataset.time_column: a split by time needs {len(shares) + 1} different times, and the labelled rows to "
            f"divide have {different}. Dates count to the second, and numbers to 15 digits. Give finer times as "
            "small numbers, or use dataset.split=random."
        )
    part_of_node = torch.from_numpy(np.searchsorted(last_times_of_parts(own_times, shares), own_times))
    return [nodes[part_of_node == part] for part in range(len(shares) + 1)]


def last_times_of_parts(times: np.ndarray, shares: Sequence[float]) -> list[float]:
    """Cuts the times into consecutive parts with about these shares and a rest, and returns where each share ends.

    Each cut is made at the change of time that comes nearest to its share and, if it can, leaves every part a time.
    """
    different, counts = np.unique(times, return_counts=True)
    share_up_to = counts.cumsum() / len(times)
    last_times = []
    earliest = 0
    for number, share in enumerate(np.cumsum(shares)):
        latest = max(0, len(different) - 1 - (len(shares) - number))
        place = min(max(int(np.abs(share_up_to - share).argmin()), earliest), latest)
        last_times.append(float(different[place]))
        earliest = place + 1
    return last_times
