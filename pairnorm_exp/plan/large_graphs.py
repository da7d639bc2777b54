"""Says how long an epoch is when a graph is too large for one batch."""

import math


def batches_per_epoch(nodes: int, batch_nodes: int) -> int:
    """Returns how many batches it takes to add up to the graph's nodes."""
    return math.ceil(nodes / batch_nodes)
