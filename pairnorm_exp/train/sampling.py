"""Draws the subgraphs that a network is trained on under `train.batch_nodes`.

torch_geometric's samplers of neighbourhoods need pyg-lib or torch-sparse, which have to be compiled for each torch.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from torch import Tensor

from ..data import Graph
from ..data.context import Context
from ..data.graph import normalized_adjacency
from ..data.matrix import rows_of
from ..kernels import masks
from ..kernels.sparse import Sparse
from ..nn.causal import mean_so_far
from ..plan.costs import batches_per_epoch

_MOST_NODES_PER_ROOT = 48  # fewer roots would give each step too few labels
_MOST_NEIGHBOURS = 25  # that one node brings into a batch, so that a hub does not fill it


@dataclass(frozen=True, eq=False, kw_only=True)
class Subgraph(Graph):
    """Some nodes and all edges between them. Its Â has the whole graph's entries.

    The mean row of the subgraph stands in for each neighbour that is absent. With times, that is the mean of the node's
    own row and the earlier ones. The alternative is to scale up the neighbours that are present. That trains worse,
    because it adds noise, and because it gives too much weight to the edges along which the nodes were drawn.
    """

    whole_degree: Tensor  # (nodes,): the row sums of the whole graph's A
    whole_row_sums: Tensor  # (nodes,): those of its Â

    @cached_property
    def adjacency(self) -> Sparse:
        present = normalized_adjacency(
            self._entries, self.edge_weight, self.num_nodes, self.normalization, degree=self.whole_degree + 1
        )
        mean = partial(mean_so_far, timeline=self.timeline) if self.has_times else partial(Tensor.mean, dim=0)
        return WithStandIns(present, absent_weight=self.whole_row_sums - present.row_sums(), stand_in=mean)


class WithStandIns(Sparse):
    """Adds `stand_in(x)` to each row of a product with x, times the weight of the entries that this row lacks."""

    def __init__(self, present: Sparse, absent_weight: Tensor, stand_in: Callable[[Tensor], Tensor]) -> None:
        super().__init__(present.rows, present.columns, present.values, present.shape)
        self.absent_weight = absent_weight
        self.stand_in = stand_in

    def multiply(self, x: Tensor, values: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        return super().multiply(x, values, bias).addcmul(self.absent_weight.to(x.dtype)[:, None], self.stand_in(x))


class Draw(NamedTuple):
    """The nodes of one batch, and the edges between them."""

    nodes: np.ndarray  # their numbers in the whole graph, sorted
    roots: np.ndarray  # places among `nodes`
    links: scipy.sparse.coo_array  # their rows and columns of A, sorted by row


class SubgraphSampler:
    """Draws subgraphs of up to `size` nodes. Each grows outwards from some train nodes, its roots, until it is full.

    The train nodes take turns in a random order, so that all are used equally often.

    Args:
        hops: how many edges away from the roots a batch may reach. None sets no limit.
    """

    def __init__(self, graph: Graph, size: int, hops: int | None) -> None:
        self.graph = graph
        self.size = size
        self.hops = size if hops is None else hops
        self.rng = np.random.default_rng(masks.draw_key())
        arrays = graph.links.values, graph.links.columns, graph.links.starts
        self.links = scipy.sparse.csr_array(tuple(array.cpu().numpy() for array in arrays), shape=graph.links.shape)
        self.is_val = torch.zeros_like(graph.y, dtype=torch.bool).index_fill(0, graph.val, True)
        self.take_roots_from(graph.train)
        self.is_drawn = np.zeros(graph.num_nodes, bool)  # all False between two batches
        self.nodes_per_root = float(_MOST_NODES_PER_ROOT)  # it falls if the roots have fewer nodes within reach

    def take_roots_from(self, train: Tensor) -> None:
        """Makes these train nodes the ones that take turns, from now on."""
        self.train = train.cpu().numpy()
        self.waiting = self.train[:0]  # those whose turn has not come

    def of_epoch(self) -> Iterator[Subgraph]:
        """Yields the batches of one epoch as graphs. A batch's `train` has only its roots."""
        return map(self._subgraph, self.draws_of_epoch())

    def draws_of_epoch(self) -> Iterator[Draw]:
        """Yields the nodes and edges of one epoch's batches."""
        for _ in range(batches_per_epoch(self.graph.num_nodes, self.size)):
            roots = self._next_roots(math.ceil(self.size / self.nodes_per_root))
            nodes, nodes_within_reach = self._around(roots)
            self.nodes_per_root = min(_MOST_NODES_PER_ROOT, nodes_within_reach / len(roots))
            yield Draw(nodes, roots=np.searchsorted(nodes, roots), links=self.links[nodes][:, nodes].tocoo())

    def _next_roots(self, count: int) -> np.ndarray:
        """Returns the next so many train nodes, sorted, or all of them if there are fewer."""
        if len(self.waiting) < count:
            self.waiting = np.concatenate([self.waiting, self.rng.permutation(self.train)])
        roots, self.waiting = self.waiting[:count], self.waiting[count:]
        return np.unique(roots)  # the end of one round and the start of the next may have the same node

    def _around(self, roots: np.ndarray) -> tuple[np.ndarray, int]:
        """Returns the sorted nodes of a batch, and how many it had reached before it was cut to its size."""
        rings = [roots]
        reached = len(roots)
        self.is_drawn[roots] = True
        while len(rings) <= self.hops and len(rings[-1]) and reached < self.size:
            neighbours = self._some_neighbours(rings[-1])
            ring = pd.unique(neighbours[~self.is_drawn[neighbours]])
            room = self.size - reached
            reached += len(ring)
            if len(ring) > room:
                ring = self.rng.choice(ring, room, replace=False)
            self.is_drawn[ring] = True
            rings.append(ring)
        nodes = np.sort(np.concatenate(rings))
        self.is_drawn[nodes] = False
        return nodes, reached

    def _some_neighbours(self, nodes: np.ndarray) -> np.ndarray:
        """Returns each node's neighbours or, if they are too many, evenly spaced ones from a random start."""
        starts = self.links.indptr[nodes]
        degrees = self.links.indptr[nodes + 1] - starts
        counts = np.minimum(degrees, _MOST_NEIGHBOURS)
        shifts = self.rng.integers(np.maximum(degrees, 1))
        # There is one entry for each draw: which of the nodes it is for, and which of that node's draws it is.
        node, draw = np.nonzero(np.arange(_MOST_NEIGHBOURS) < counts[:, None])
        place_in_row = (draw * degrees[node] + shifts[node]) // counts[node]
        return self.links.indices[starts[node] + place_in_row]

    @cached_property
    def _row_sums(self) -> Tensor:
        return self.graph.adjacency.row_sums()

    def _subgraph(self, draw: Draw) -> Subgraph:
        graph = self.graph
        nodes, roots, links = draw
        ends = [links.col, links.row] if graph.has_times else [links.row, links.col]
        times = graph.context.times
        rows = self._on_device(nodes).long()
        return Subgraph(
            features=rows_of(graph.features, rows),
            edge_index=self._on_device(np.stack(ends)).long(),
            edge_weight=self._on_device(links.data),
            y=graph.y[rows],
            train=self._on_device(roots),
            val=self.is_val[rows].nonzero()[:, 0],
            num_classes=graph.num_classes,
            normalization=graph.normalization,
            observed=None if graph.observed is None else graph.observed[rows],
            scaler=graph.scaler,
            context=Context(times=None if times is None else times[nodes]),
            is_refit=graph.is_refit,
            whole_degree=graph.degree[rows],
            whole_row_sums=self._row_sums[rows],
        )

    def _on_device(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.graph.device)
