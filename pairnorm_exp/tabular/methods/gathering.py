"""Sums values over each node's neighbours in one relation, exactly, and in time that is linear in its entries.

A node is never its own neighbour. In a graph with times, its neighbours are strictly earlier nodes.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy.sparse

from ...data import Graph
from ...data.context import Relation
from ...data.union import in_order_of_time
from ...kernels.history import add_earlier_members, inverse_roots_of_earlier_weight
from ...train.methods.neighbours import ALL_ROWS, Rows

# A group's earlier members fade by these with each later time. So a row sees all of them, about the last twenty,
# about the last three, and the last one.
DECAYS = (1.0, 0.95, 0.7, 0.01)
_ROUNDING = 1e-9  # of a float64 sum from which a node's own part has been taken out again
_LEAST_MASS = 1e-20


class Gatherer(ABC):
    """One relation as a linear map."""

    def __init__(self, node_count: int) -> None:
        self.node_count = node_count

    @abstractmethod
    def total(self, x: np.ndarray, rows: Rows = ALL_ROWS) -> np.ndarray:
        """Returns, for these nodes, the weighted sum of their neighbours' rows of x: (nodes, width), in x's type."""

    @cached_property
    def degree(self) -> np.ndarray:
        """The total weight of each node's neighbours, (nodes, 1)."""
        return self.total(np.ones((self.node_count, 1), np.float32))

    def mean(self, x: np.ndarray, rows: Rows = ALL_ROWS) -> np.ndarray:
        """Returns the weighted mean of the neighbours' rows, or NaN for a node without neighbours. x has no NaN."""
        return ratio(self.total(x, rows), self.degree[rows])

    def present_mean(self, x: np.ndarray, rows: Rows = ALL_ROWS) -> np.ndarray:
        """Returns each column's mean over the neighbours for which it is not NaN, or NaN if there is none."""
        is_present = ~np.isnan(x)
        if x.dtype == np.float32 and is_present.all():
            return self.mean(x, rows)
        return ratio(self.total(np.where(is_present, x, 0), rows), self.total(is_present.astype(x.dtype), rows))


def ratio(amount: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Divides, and gives NaN where there is no mass."""
    return amount / np.where(mass > _LEAST_MASS, mass, np.nan)


class Edges(Gatherer):
    """Gathers along explicit edges."""

    def __init__(self, matrix: scipy.sparse.csr_array) -> None:
        super().__init__(matrix.shape[0])
        self.matrix = matrix

    def total(self, x: np.ndarray, rows: Rows = ALL_ROWS) -> np.ndarray:
        return _rows_of(self.matrix, rows) @ x


class Groups(Gatherer):
    """Gathers from the other members of a node's groups. Each group's sum is divided by √(their weight)."""

    def __init__(self, relation: Relation, node_count: int) -> None:
        super().__init__(node_count)
        weights = relation.weights.astype(np.float64)
        of_others = np.bincount(relation.others, weights)[relation.others] - weights
        has_company = of_others > _ROUNDING * weights
        shared = relation.where(has_company)
        weights = weights[has_company]
        factors = weights / np.sqrt(of_others[has_company])
        shape = (node_count, int(shared.others.max(initial=0)) + 1)
        self.into_groups = scipy.sparse.csr_array((weights, (shared.others, shared.nodes)), shape=shape[::-1])
        self.from_groups = scipy.sparse.csr_array((factors, (shared.nodes, shared.others)), shape=shape)
        self.own_part = np.bincount(shared.nodes, factors * weights, minlength=node_count)[:, None]

    def total(self, x: np.ndarray, rows: Rows = ALL_ROWS) -> np.ndarray:
        own = self.own_part[rows] * x[rows]
        others = _rows_of(self.from_groups, rows) @ (self.into_groups @ x)
        others -= own
        others[np.abs(others) <= _ROUNDING * np.abs(own)] = 0
        return others.astype(x.dtype)

    @cached_property
    def _memberships(self) -> scipy.sparse.csr_array:
        return self.into_groups.T.tocsr().astype(np.float32)

    def of_groups(self, x: np.ndarray) -> np.ndarray:
        """Returns each group's weighted sum of all its members' rows of x: (nodes, width)."""
        return (self.into_groups @ x).astype(np.float32)

    def over_groups(self, by_group: np.ndarray, rows: Rows = ALL_ROWS) -> np.ndarray:
        """Returns, for these nodes, the weighted sum of their groups' rows."""
        return _rows_of(self._memberships, rows) @ by_group


class Timeline:
    """The memberships of a relation, sorted by group and time."""

    def __init__(self, relation: Relation, times: np.ndarray) -> None:
        order, self.group_start, self.moment_start = in_order_of_time(relation, times)
        self.nodes = relation.nodes[order]
        self.weights = relation.weights[order]
        self.node_count = len(times)
        self._all_places = np.arange(len(order))
        self._last: tuple[Rows, np.ndarray] = (ALL_ROWS, self._all_places)  # the same rows are asked for many times

    def places_for(self, rows: Rows) -> np.ndarray:
        """Returns the places of the memberships of all groups that these nodes are in."""
        if rows is ALL_ROWS:
            return self._all_places
        if rows is not self._last[0]:
            is_wanted = np.zeros(self.node_count, bool)
            is_wanted[rows] = True
            starts_wanted_group = np.zeros(len(self.nodes), bool)
            starts_wanted_group[self.group_start[is_wanted[self.nodes]]] = True
            self._last = (rows, np.flatnonzero(starts_wanted_group[self.group_start]))
        return self._last[1]


class EarlierMembers(Gatherer):
    """Gathers from the strictly earlier members of a node's groups, which fade by a decay with each later time.

    With several decays, it gives the sum over them.
    """

    def __init__(self, timeline: Timeline, decays: tuple[float, ...], factors: np.ndarray) -> None:
        super().__init__(timeline.node_count)
        self.timeline = timeline
        self.decays = decays
        self.factors = factors  # (memberships, decays)

    @classmethod
    def fading(cls, timeline: Timeline, decay: float) -> "EarlierMembers":
        """Returns the gatherer whose sums are divided by the root of the earlier members' weight."""
        roots = inverse_roots_of_earlier_weight(timeline.weights, timeline.group_start, timeline.moment_start, decay)
        return cls(timeline, (decay,), factors=(timeline.weights * roots)[:, None])

    def total(self, x: np.ndarray, rows: Rows = ALL_ROWS) -> np.ndarray:
        out = np.zeros(x.shape, x.dtype)
        line = self.timeline
        memberships = (line.nodes, line.weights, line.group_start, line.moment_start)
        add_earlier_members(
            line.places_for(rows), *memberships, self.decays, self.factors, np.ascontiguousarray(x), out
        )
        return out[rows]


class Blend(Gatherer):
    """Gathers through several relations at once, each with a weight."""

    def __init__(self, parts: Sequence[Gatherer], weights: Sequence[float]) -> None:
        super().__init__(parts[0].node_count)
        weighted = list(zip(parts, weights, strict=True))
        matrices = [weight * part.matrix for part, weight in weighted if isinstance(part, Edges)]
        self.parts: list[tuple[Gatherer, float]] = [pair for pair in weighted if isinstance(pair[0], Groups)]
        fading = [(part, weight) for part, weight in weighted if isinstance(part, EarlierMembers)]
        for timeline in dict.fromkeys(part.timeline for part, _ in fading):  # one pass serves all its decays
            own = [(part, weight) for part, weight in fading if part.timeline is timeline]
            decays = tuple(decay for part, _ in own for decay in part.decays)
            factors = np.hstack([weight * part.factors for part, weight in own])
            self.parts.append((EarlierMembers(timeline, decays, factors), 1.0))
        if matrices:  # one product serves them all
            self.parts.append((Edges(sum(matrices[1:], matrices[0])), 1.0))

    def total(self, x: np.ndarray, rows: Rows = ALL_ROWS) -> np.ndarray:
        totals = [part.total(x, rows) if weight == 1 else weight * part.total(x, rows) for part, weight in self.parts]
        return sum(totals[1:], totals[0])


def relations_of(graph: Graph) -> Sequence[Relation]:
    """Returns the graph's relations or, if it has none, one for its edges."""
    senders, receivers = graph.edge_index.numpy()
    return graph.context.relations or [Relation("edges", receivers, senders, graph.edge_weight.numpy())]


def gatherers_of(graph: Graph) -> list[Gatherer]:
    """Returns a gatherer for each relation, and for groups with times one for each of `DECAYS`."""
    nodes = graph.num_nodes
    times = graph.context.times
    gatherers: list[Gatherer] = []
    for relation in relations_of(graph):
        if not relation.through_groups:
            entries = (relation.weights, (relation.nodes, relation.others))
            gatherers.append(Edges(scipy.sparse.csr_array(entries, shape=(nodes, nodes))))
        elif times is None:
            gatherers.append(Groups(relation, nodes))
        else:
            timeline = Timeline(relation, times)
            gatherers += [EarlierMembers.fading(timeline, decay) for decay in DECAYS]
    return gatherers


def with_neighbours(graph: Graph, is_member: np.ndarray) -> np.ndarray:
    """Says for each node whether it is one of these, or may be the neighbour of one in any relation."""
    is_near = is_member.copy()
    for relation in relations_of(graph):
        others = relation.others[is_member[relation.nodes]]
        is_near[relation.nodes[np.isin(relation.others, others)] if relation.through_groups else others] = True
    return is_near


def _rows_of(matrix: scipy.sparse.csr_array, rows: Rows) -> scipy.sparse.csr_array:
    return matrix if rows is ALL_ROWS else matrix[rows]
