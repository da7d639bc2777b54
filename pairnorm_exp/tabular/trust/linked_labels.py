"""Counts the labels of the rows that each row is linked to. With times, those are the strictly earlier ones."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse

from ...data import Graph
from ...data.context import Relation
from ...data.union import in_order_of_time
from ..methods.gathering import relations_of

# A row that is linked in several ways counts once. But the pairs of a group with more labels than this are too many
# to list, so its members are counted apart from all other links.
_MOST_LABELS_TO_PAIR = 1000
_NODES_AT_ONCE = 2000


def known_labels(graph: Graph) -> np.ndarray:
    """Returns, for each node that is asked for, the number of linked rows with a label that may be read."""
    ones = np.ones((len(graph.train), 1))
    return sum_over_linked(graph, relations_of(graph), ones)[:, 0].round().astype(np.int64)


def sum_over_linked(graph: Graph, relations: Sequence[Relation], values: np.ndarray) -> np.ndarray:
    """Returns, for each node that is asked for, the sum of the values of the train nodes that it is linked to.

    Args:
        values: (train nodes, width).
    """
    nodes = graph.num_nodes
    is_asked = graph.is_asked.numpy()
    asked = np.flatnonzero(is_asked)
    x = np.zeros((nodes, values.shape[1]))
    x[graph.train.numpy()] = values
    has_label = np.zeros(nodes, bool)
    has_label[graph.train.numpy()] = True
    times = graph.context.times

    totals = np.zeros((len(asked), x.shape[1]))
    factors = []  # the product of each two matrices has an entry for each linked pair
    for relation in relations:
        if not relation.through_groups:
            edges = relation.where(is_asked[relation.nodes] & has_label[relation.others])
            factors.append((_as_matrix(edges, nodes, nodes), scipy.sparse.identity(nodes, format="csr")))
            continue
        relation = relation.where(np.isin(relation.others, relation.others[is_asked[relation.nodes]]))
        labels_in_group = np.bincount(relation.others, has_label[relation.nodes], minlength=1)
        is_large = labels_in_group[relation.others] > _MOST_LABELS_TO_PAIR
        if is_large.any():
            totals += _sum_over_groups(relation.where(is_large), x, times)[asked]
        labelled = _as_matrix(relation.where(~is_large & has_label[relation.nodes]), nodes, len(labels_in_group))
        factors.append((_as_matrix(relation, nodes, len(labels_in_group)), labelled.T.tocsr()))

    for first in range(0, len(asked), _NODES_AT_ONCE):
        some = asked[first : first + _NODES_AT_ONCE]
        products = [left[some] @ right for left, right in factors]
        pairs = scipy.sparse.csr_array(sum(products[1:], products[0]))
        receivers = np.repeat(some, np.diff(pairs.indptr))
        is_readable = pairs.indices != receivers if times is None else times[pairs.indices] < times[receivers]
        pairs.data = is_readable.astype(float)
        totals[first : first + _NODES_AT_ONCE] += pairs @ x
    return totals


def _as_matrix(relation: Relation, nodes: int, others: int) -> scipy.sparse.csr_array:
    entries = (np.ones(len(relation.nodes), np.float32), (relation.nodes, relation.others))
    return scipy.sparse.csr_array(entries, shape=(nodes, others))


def _sum_over_groups(relation: Relation, x: np.ndarray, times: np.ndarray | None) -> np.ndarray:
    """Returns, for every node, the sum of the rows of x of the other members of its groups."""
    if times is not None:
        order, group_start, moment_start = in_order_of_time(relation, times)
        members = relation.nodes[order]
        sums_before = np.vstack([np.zeros_like(x[:1]), x[members].cumsum(0)])
        totals = np.zeros_like(x)
        np.add.at(totals, members, sums_before[moment_start] - sums_before[group_start])
        return totals
    memberships = _as_matrix(relation, len(x), int(relation.others.max()) + 1)
    return memberships @ (memberships.T @ x) - memberships.sum(1)[:, None] * x
