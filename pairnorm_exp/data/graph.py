"""The graph that a model is called with."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from ..kernels.sparse import Sparse
from .matrix import Matrix, dense, is_sparse


@dataclass(frozen=True, eq=False)
class Graph:
    """One split of a dataset, after features were hidden and filled. It holds no test label."""

    features: Matrix
    edge_index: Tensor  # (2, edges): both directions, sorted, no self-loops
    edge_weight: Tensor  # (edges,)
    y: Tensor  # (nodes,): -1 outside the train and validation sets
    train: Tensor  # node numbers
    val: Tensor
    num_classes: int
    normalization: str = "row"
    observed: Tensor | None = None  # (nodes, features): False where x was missing and is filled; None if nowhere

    @cached_property
    def x(self) -> Tensor:
        """(nodes, features), dense. It is made only if it is asked for."""
        return dense(self.features)

    @property
    def num_nodes(self) -> int:
        return self.features.shape[0]

    @property
    def num_features(self) -> int:
        return self.features.shape[1]

    @property
    def device(self) -> torch.device:
        return self.edge_weight.device

    def has_features(self, x: Matrix) -> bool:
        """Whether x is this graph's own matrix, in either form."""
        return x is self.features or x is vars(self).get("x")

    @cached_property
    def adjacency(self) -> Sparse:
        """Â: the weights plus self-loops, normalized as the run's `adjacency` says."""
        return normalized_adjacency(self.edge_index, self.edge_weight, self.num_nodes, self.normalization)

    @cached_property
    def links(self) -> Sparse:
        """A: the weights alone."""
        return Sparse(self.edge_index[0], self.edge_index[1], self.edge_weight, (self.num_nodes,) * 2)

    @cached_property
    def degree(self) -> Tensor:
        """(nodes,): the row sums of A."""
        return self.edge_weight.new_zeros(self.num_nodes).index_add_(0, self.edge_index[0], self.edge_weight)

    @cached_property
    def weighted(self) -> bool:
        return bool((self.edge_weight != 1).any())

    @cached_property
    def sparse_x(self) -> Sparse | None:
        if isinstance(x := self.features, Sparse):
            return x
        return Sparse.from_dense(x) if is_sparse(int(x.count_nonzero()), x.numel()) else None

    def with_gaps(self) -> Tensor:
        """x, with NaN where it was filled."""
        return self.x if self.observed is None else self.x.where(self.observed, torch.nan)

    def propagate(self, x: Tensor) -> Tensor:
        """Â · x, differentiable. x: (nodes, width)."""
        return self.adjacency.multiply(x)

    def to(self, device: torch.device | str) -> "Graph":
        """On another device the features are dense."""
        if torch.device(device).type == self.device.type:
            return self
        names = ("edge_index", "edge_weight", "y", "train", "val", *([] if self.observed is None else ["observed"]))
        moved = {name: getattr(self, name).to(device) for name in names}
        return replace(self, features=dense(self.features).to(device), **moved)


def normalized_adjacency(edge_index: Tensor, weight: Tensor, nodes: int, normalization: str) -> Sparse:
    """D̃⁻¹Ã for `row`, D̃^-½ Ã D̃^-½ for `sym`, with Ã = A + I."""
    loops = torch.arange(nodes, device=edge_index.device)
    rows, columns = torch.cat([edge_index, loops.expand(2, -1)], dim=1)
    order = torch.argsort(rows * nodes + columns)
    rows, columns, values = rows[order], columns[order], torch.cat([weight, weight.new_ones(nodes)])[order]
    degree = values.new_zeros(nodes).index_add_(0, rows, values)
    divisor = {"row": degree[rows], "sym": degree[rows].sqrt() * degree[columns].sqrt()}[normalization]
    return Sparse(rows, columns, values / divisor, (nodes, nodes))
