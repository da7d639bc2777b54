"""The graph that a model is called with."""

from dataclasses import dataclass, field, replace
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
    # How x was standardized: a row of (column, mean, spread) for each column that was.
    scaler: Tensor = field(default_factory=lambda: torch.empty(0, 3))

    @cached_property
    def x(self) -> Tensor:
        """The dense features, (nodes, features). They are made only if they are asked for."""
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
        """Says whether x is this graph's own matrix, in either form."""
        return x is self.features or x is vars(self).get("x")

    @cached_property
    def adjacency(self) -> Sparse:
        """The matrix Â: the edge weights plus self-loops, normalized as the run's `adjacency` says."""
        return normalized_adjacency(self.edge_index, self.edge_weight, self.num_nodes, self.normalization)

    @cached_property
    def links(self) -> Sparse:
        """The matrix A: the edge weights alone."""
        return Sparse(self.edge_index[0], self.edge_index[1], self.edge_weight, (self.num_nodes, self.num_nodes))

    @cached_property
    def degree(self) -> Tensor:
        """The row sums of A, with the shape (nodes,)."""
        return self.edge_weight.new_zeros(self.num_nodes).index_add_(0, self.edge_index[0], self.edge_weight)

    @cached_property
    def weighted(self) -> bool:
        return bool((self.edge_weight != 1).any())

    @cached_property
    def sparse_x(self) -> Sparse | None:
        """The features in their sparse form, or None if too few of them are zero."""
        x = self.features
        if isinstance(x, Sparse):
            return x
        return Sparse.from_dense(x) if is_sparse(int(x.count_nonzero()), x.numel()) else None

    def with_gaps(self) -> Tensor:
        """Returns x with NaN wherever it was filled in."""
        return self.x if self.observed is None else self.x.where(self.observed, torch.nan)

    def propagate(self, x: Tensor) -> Tensor:
        """Returns Â · x for x: (nodes, width). The product is differentiable."""
        return self.adjacency.multiply(x)

    def to(self, device: torch.device | str) -> "Graph":
        """Returns the graph on this device. If it has to move, its features become dense."""
        if torch.device(device).type == self.device.type:
            return self
        return replace(
            self,
            features=dense(self.features).to(device),
            edge_index=self.edge_index.to(device),
            edge_weight=self.edge_weight.to(device),
            y=self.y.to(device),
            train=self.train.to(device),
            val=self.val.to(device),
            observed=None if self.observed is None else self.observed.to(device),
        )


def normalized_adjacency(edge_index: Tensor, weight: Tensor, nodes: int, normalization: str) -> Sparse:
    """Returns D̃⁻¹Ã for `row`, D̃^-½ Ã D̃^-½ for `sym`, with Ã = A + I."""
    loops = torch.arange(nodes, device=edge_index.device)
    rows, columns = torch.cat([edge_index, loops.expand(2, -1)], dim=1)
    order = torch.argsort(rows * nodes + columns)
    rows, columns = rows[order], columns[order]
    values = torch.cat([weight, weight.new_ones(nodes)])[order]
    degree = values.new_zeros(nodes).index_add_(0, rows, values)
    divisor = degree[rows] if normalization == "row" else degree[rows].sqrt() * degree[columns].sqrt()
    return Sparse(rows, columns, values / divisor, (nodes, nodes))
