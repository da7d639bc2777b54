"""Brings any list of edges into the one form that all models get."""

from typing import NamedTuple

import numpy as np


class PlainEdges(NamedTuple):
    """Holds the edges of one table as its rows have them, by node number."""

    source: np.ndarray
    target: np.ndarray
    weights: np.ndarray | None

    def count_isolated(self, nodes: int) -> int:
        """Returns how many nodes have none of the edges that `undirected_edges` keeps."""
        is_kept = self.source != self.target
        if self.weights is not None:
            is_kept &= self.weights.astype(np.float32) > 0
        is_isolated = np.ones(nodes, bool)
        is_isolated[self.source[is_kept]] = False
        is_isolated[self.target[is_kept]] = False
        return int(is_isolated.sum())


def undirected_edges(
    source: np.ndarray, target: np.ndarray, weight: np.ndarray | None, nodes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns what `distinct_edges` does for these edges and their reverses, so every edge once in each direction."""
    if weight is not None and (weight != 1).any():
        return distinct_edges(np.r_[source, target], np.r_[target, source], np.tile(weight, 2), nodes)
    return _distinct_unweighted([(source, target), (target, source)], nodes)


def _distinct_unweighted(edge_lists: list[tuple[np.ndarray, np.ndarray]], nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Without weights to carry along, the edges can be sorted in place, in a fraction of the time and memory."""
    codes, is_kept = _sorted_codes(edge_lists, nodes)
    codes = codes[is_kept]
    return _decoded(codes, nodes), np.ones(len(codes), np.float32)


def count_distinct_edges(first: np.ndarray, second: np.ndarray, nodes: int) -> int:
    """Returns how many edges `distinct_edges` would return."""
    _, is_kept = _sorted_codes([(first, second)], nodes)
    return int(is_kept.sum())


def _sorted_codes(edge_lists: list[tuple[np.ndarray, np.ndarray]], nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns first · nodes + second for each edge, sorted, and which of these are neither self-loops nor repeats."""
    by_list = np.empty((len(edge_lists), len(edge_lists[0][0])), np.int64)
    for own_codes, (first, second) in zip(by_list, edge_lists, strict=True):
        np.multiply(first, nodes, out=own_codes, dtype=np.int64)
        own_codes += second
        own_codes[first == second] = -1
    codes = by_list.reshape(-1)
    codes.sort()
    is_kept = codes >= 0
    is_kept[1:] &= codes[1:] != codes[:-1]
    return codes, is_kept


def _decoded(codes: np.ndarray, bound: int) -> np.ndarray:
    pairs = np.empty((2, len(codes)), np.int64)
    np.divmod(codes, bound, out=(pairs[0], pairs[1]))
    return pairs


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
    if weight is None or (weight == 1).all():
        return _distinct_unweighted([(first, second)], nodes)
    kept = first != second
    return distinct_pairs(first[kept], second[kept], weight[kept].astype(np.float32), nodes)


def distinct_pairs(
    first: np.ndarray, second: np.ndarray, weight: np.ndarray, bound: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns every pair that weighs more than 0 once, sorted, with its largest weight. `bound` exceeds any second."""
    kept = weight > 0
    # With one number for each pair, a single sort both orders the pairs and finds those that repeat.
    codes, pair_of_entry = np.unique(first[kept].astype(np.int64) * bound + second[kept], return_inverse=True)
    largest_weight = np.zeros(len(codes), np.float32)
    np.maximum.at(largest_weight, pair_of_entry, weight[kept])
    return _decoded(codes, bound), largest_weight
