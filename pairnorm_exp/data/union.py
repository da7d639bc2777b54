"""Lists the edges of the union of all relations, for the models that need explicit ones.

The pairs of a large group cannot all be listed, so each member gets a bounded sample of the others.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from .context import Context, Relation
from .undirected import distinct_edges, undirected_edges

SAMPLE = 10  # the most neighbours that a node gets in one group

_Edges = tuple[np.ndarray, np.ndarray, np.ndarray]  # the receivers, the senders and the weights


def union_edges(context: Context, nodes: int, seed: int) -> tuple[Tensor, Tensor]:
    """Returns `edge_index` and `edge_weight` as a `Graph` holds them. An edge of several relations counts once."""
    pieces: list[_Edges] = []
    for relation in context.relations:
        if not relation.through_groups:
            pieces.append((relation.nodes, relation.others, relation.weights))
        elif context.times is None:
            pieces += _drawn_pairs(relation, nodes, np.random.default_rng(seed))
        else:
            pieces += _latest_earlier_pairs(relation, context.times)
    receivers, senders, weights = (np.concatenate(arrays) for arrays in zip(*pieces, strict=True))
    if context.times is None:
        edge_index, edge_weight = undirected_edges(receivers, senders, weights, nodes)
    else:
        by_target, edge_weight = distinct_edges(receivers, senders, weights, nodes)
        edge_index = by_target[::-1].copy()
    return torch.from_numpy(edge_index), torch.from_numpy(edge_weight)


def _drawn_pairs(relation: Relation, nodes: int, rng: np.random.Generator) -> Iterator[_Edges]:
    """Orders each group in a ring, and links each member to the one that is 1, 2 ... `SAMPLE` / 2 places further on.

    A large group is shuffled for each distance. One of up to `SAMPLE` + 1 members is not, and so gets all its pairs.
    """
    sizes = np.bincount(relation.others)
    is_large = sizes[relation.others] > SAMPLE + 1
    groups = np.sort(relation.others)
    group_start = (sizes.cumsum() - sizes)[groups]
    place = np.arange(len(groups)) - group_start
    for distance in range(1, SAMPLE // 2 + 1):
        rank = np.where(is_large, rng.permutation(nodes)[relation.nodes], relation.nodes)
        in_ring = np.argsort(relation.others * nodes + rank)
        yield _pairs(relation, in_ring, in_ring[group_start + (place + distance) % sizes[groups]])


def _latest_earlier_pairs(relation: Relation, times: np.ndarray) -> Iterator[_Edges]:
    """Links each member to the `SAMPLE` latest members of its group that are strictly earlier."""
    order, group_start, moment_start = in_order_of_time(relation, times)
    for distance in range(1, SAMPLE + 1):
        exists = moment_start - distance >= group_start
        yield _pairs(relation, order[exists], order[moment_start[exists] - distance])


def in_order_of_time(relation: Relation, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sorts a relation's memberships by group, then by time, then by node.

    Returns:
        The sorted memberships' numbers. For each of them, the place in that order at which its group starts, and the
        place at which its group's members of the same time start.
    """
    order = np.lexsort((relation.nodes, times[relation.nodes], relation.others))
    groups = relation.others[order]
    moments = times[relation.nodes[order]]
    starts_group = np.diff(groups, prepend=-1) != 0
    starts_moment = starts_group | (np.diff(moments, prepend=-np.inf) != 0)
    places = np.arange(len(order))
    group_start = np.maximum.accumulate(np.where(starts_group, places, 0))
    moment_start = np.maximum.accumulate(np.where(starts_moment, places, 0))
    return order, group_start, moment_start


def _pairs(relation: Relation, receivers: np.ndarray, senders: np.ndarray) -> _Edges:
    """Returns the edges between these memberships. Each weighs the geometric mean of its two."""
    weights = np.sqrt(relation.weights[receivers] * relation.weights[senders])
    return relation.nodes[receivers], relation.nodes[senders], weights
