"""A sampled part of a graph, whose propagation comes close to that of the whole graph."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from ..data import Graph
from ..data.graph import normalized_adjacency
from ..kernels.sparse import Sparse


@dataclass(frozen=True, eq=False, kw_only=True)
class Subgraph(Graph):
    """Some nodes and all edges between them. Its Â has the whole graph's entries.

    The mean row of the subgraph stands in for each neighbour that it lacks. Scaling up the neighbours that it has would
    add more noise than a weak signal can bear. It would also overrate the edges by which the nodes were drawn.
    """

    whole_degree: Tensor  # (nodes,): the row sums of the whole graph's A
    whole_row_sums: Tensor  # (nodes,): those of its Â

    @cached_property
    def adjacency(self) -> Sparse:
        present = normalized_adjacency(
            self._entries, self.edge_weight, self.num_nodes, self.normalization, degree=self.whole_degree + 1
        )
        return _WithMeanForTheRest(present, rest=self.whole_row_sums - present.row_sums())


class _WithMeanForTheRest(Sparse):
    """Adds to each row of a product the mean of x, times the weight of the entries that this row lacks."""

    def __init__(self, present: Sparse, rest: Tensor) -> None:
        super().__init__(present.rows, present.columns, present.values, present.shape)
        self.rest = rest

    def multiply(self, x: Tensor, values: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        return super().multiply(x, values, bias).addr(self.rest.to(x.dtype), x.mean(0))
