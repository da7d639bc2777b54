"""Sums, for each member of a group, what the group's earlier members hold, in one pass."""

import numpy as np

from .cache import jit


@jit
def add_earlier_members(
    nodes: np.ndarray,
    weights: np.ndarray,
    group_start: np.ndarray,
    moment_start: np.ndarray,
    decay: float,
    x: np.ndarray,
    out: np.ndarray,
) -> None:
    """Adds to each member's row of `out` the weighted sum of its group's strictly earlier rows of x.

    That sum is divided by the root of the earlier members' total weight. Both fade by `decay` with each further
    time at which the group has members.

    Args:
        nodes, weights: those of the memberships, sorted by group and time.
        group_start, moment_start: as `data.union.in_order_of_time` returns them.
    """
    earlier = np.zeros(x.shape[1])
    present = np.zeros(x.shape[1])  # the members of this very time, who do not see each other
    earlier_weight = 0.0
    present_weight = 0.0
    for place in range(len(nodes)):
        if place == group_start[place]:
            earlier[:] = 0
            present[:] = 0
            earlier_weight = 0.0
            present_weight = 0.0
        elif place == moment_start[place]:
            for column in range(len(earlier)):
                earlier[column] = decay * earlier[column] + present[column]
                present[column] = 0
            earlier_weight = decay * earlier_weight + present_weight
            present_weight = 0.0
        node = nodes[place]
        factor = weights[place] / np.sqrt(earlier_weight) if earlier_weight > 0 else 0.0
        for column in range(len(earlier)):
            out[node, column] += factor * earlier[column]
            present[column] += weights[place] * x[node, column]
        present_weight += weights[place]
