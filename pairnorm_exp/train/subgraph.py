"""A sampled part of a graph, whose propagation comes close to that of the whole graph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from torch import Tensor

from ..data import Graph
from ..data.graph import normalized_adjacency
from ..kernels.sparse import Sparse
from ..nn.causal import mean_so_far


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
