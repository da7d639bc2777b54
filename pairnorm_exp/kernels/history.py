"""Sums, for each member of a group, what the group's earlier members hold, in one pass."""

import numpy as np

from .cache import jit


@jit
def inverse_roots_of_earlier_weight(
    weights: np.ndarray, group_start: np.ndarray, moment_start: np.ndarray, decay: float
) -> np.ndarray:
    """Returns, for each membership, one over the root of its group's strictly earlier weight, or 0 if there is none.

    That weight fades by `decay` with each further time at which the group has members.

    Args:
        weights: those of the memberships, sorted by group and time.
        group_start, moment_start: as `data.union.in_order_of_time` returns them.
    """
    inverse_roots = np.zeros(len(weights))
    earlier = 0.0
    present = 0.0  # the members of this very time, who do not see each other
    for place in range(len(weights)):
        if place == moment_start[place]:
            earlier = 0.0 if place == group_start[place] else decay * earlier + present
            present = 0.0
        if earlier > 0:
            inverse_roots[place] = 1 / np.sqrt(earlier)
        present += weights[place]
    return inverse_roots


@jit
def add_earlier_members(
    places: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    group_start: np.ndarray,
    moment_start: np.ndarray,
    decays: tuple[float, ...],
    factors: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
) -> None:
    """Adds to each member's row of `out` the weighted sum of its group's strictly earlier rows of x, times a factor.

    The rows fade by a decay as their weight does. With several decays, this is done for each.

    Args:
        places: those of the memberships to go through, in rising order. They make up whole groups.
        nodes: those of all memberships, in the order of their weights.
        factors: (memberships, decays).
    """
    width = x.shape[1]
    earlier = np.zeros((width, len(decays)))
    present = np.zeros(width)
    for place in places:
        node = nodes[place]
        starts_moment = place == moment_start[place]
        starts_group = place == group_start[place]
        for column in range(width):
            total = 0.0
            for number in range(len(decays)):
                if starts_group:
                    earlier[column, number] = 0
                elif starts_moment:
                    earlier[column, number] = decays[number] * earlier[column, number] + present[column]
                total += factors[place, number] * earlier[column, number]
            out[node, column] += total
            present[column] = weights[place] * x[node, column] + (0 if starts_moment else present[column])
