"""Divides nodes by their time, so that the past trains and the latest nodes are tested."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..errors import DataError


def cut_by_time(nodes: Tensor, times: np.ndarray, shares: Sequence[float], source: str) -> list[Tensor]:
    """Returns the nodes in one part more than there are shares, the earliest first. One time is never divided.

    Each cut is made at the change of time that comes nearest to its share, and that leaves every part a time.

    Args:
        shares: those of all parts but the last.
        source: where an error points to.
    """
    _, moment_of_node, counts = np.unique(times[nodes.numpy()], return_inverse=True, return_counts=True)
    if len(counts) <= len(shares):
        raise DataError(
            f"{source}: the labelled rows to divide have only {len(counts)} different times, and a split by time needs "
            f"{len(shares) + 1}. Give finer times, or use dataset.split=random."
        )
    share_up_to = counts.cumsum() / len(nodes)
    last_moments = []  # of each part but the last
    earliest = 0
    for number, share in enumerate(np.cumsum(shares)):
        latest = len(counts) - 1 - (len(shares) - number)
        last_moments.append(int(np.clip(np.abs(share_up_to - share).argmin(), earliest, latest)))
        earliest = last_moments[-1] + 1
    part_of_node = torch.from_numpy(np.searchsorted(last_moments, moment_of_node))
    return [nodes[part_of_node == part] for part in range(len(shares) + 1)]
