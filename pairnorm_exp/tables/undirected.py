"""Brings any list of edges into the one form that all models get."""

import numpy as np


def undirected_edges(
    source: np.ndarray, target: np.ndarray, weight: np.ndarray | None, nodes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns every edge once in each direction, sorted, with its largest weight.

    Self-loops and edges of weight 0 are dropped.

    Args:
        source: The number of each edge's first node.
        target: The number of each edge's second node.
        weight: Each edge's weight, or None if all weigh 1.
        nodes: The number of nodes.

    Returns:
        The ends as (2, edges) int64, and the weights as (edges,) float32.
    """
    weight = np.ones(len(source), np.float32) if weight is None else weight.astype(np.float32)
    kept = (source != target) & (weight > 0)
    source = source[kept].astype(np.int64)
    target = target[kept].astype(np.int64)
    weight = weight[kept]

    # With one number for each pair of nodes, a single sort both orders the edges and finds those that repeat.
    pair_codes, pair_of_edge = np.unique(
        np.concatenate([source * nodes + target, target * nodes + source]), return_inverse=True
    )
    largest_weight = np.zeros(len(pair_codes), np.float32)
    np.maximum.at(largest_weight, pair_of_edge, np.tile(weight, 2))
    return np.stack(np.divmod(pair_codes, nodes)), largest_weight
