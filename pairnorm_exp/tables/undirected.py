"""Brings any list of edges into the one form that all models get."""

import numpy as np


def undirected_edges(
    source: np.ndarray, target: np.ndarray, weight: np.ndarray | None, nodes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns what `distinct_edges` does for these edges and their reverses, so every edge once in each direction."""
    both_weights = None if weight is None else np.tile(weight, 2)
    return distinct_edges(np.concatenate([source, target]), np.concatenate([target, source]), both_weights, nodes)


def distinct_edges(
    first: np.ndarray, second: np.ndarray, weight: np.ndarray | None, nodes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns every edge once, sorted, with its largest weight. Self-loops and edges of weight 0 are dropped.

    Args:
        first: The number of each edge's first node.
        second: The number of each edge's second node.
        weight: Each edge's weight, or None if all weigh 1.
        nodes: The number of nodes.

    Returns:
        The ends as (2, edges) int64, and the weights as (edges,) float32.
    """
    weight = np.ones(len(first), np.float32) if weight is None else weight.astype(np.float32)
    kept = first != second
    return distinct_pairs(first[kept], second[kept], weight[kept], nodes)


def distinct_pairs(
    first: np.ndarray, second: np.ndarray, weight: np.ndarray, bound: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns every pair that weighs more than 0 once, sorted, with its largest weight. `bound` exceeds any second."""
    kept = weight > 0
    # With one number for each pair, a single sort both orders the pairs and finds those that repeat.
    codes, pair_of_entry = np.unique(first[kept].astype(np.int64) * bound + second[kept], return_inverse=True)
    largest_weight = np.zeros(len(codes), np.float32)
    np.maximum.at(largest_weight, pair_of_entry, weight[kept])
    return np.stack(np.divmod(codes, bound)), largest_weight
