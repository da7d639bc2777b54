"""Divides nodes by their time, so that the past trains and the latest nodes are tested."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..errors import DataError
from ..tables.times import last_times_of_parts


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
