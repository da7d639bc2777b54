"""The graph that a model is called with."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor

from ..kernels.sparse import Sparse
from .context import Context
from .matrix import Matrix, dense, is_sparse
from .target import Classes, Number, Target, are_numbers

LABEL_COLUMN = -1  # in a `scaler`, the row of a label that is a number


@dataclass(frozen=True, eq=False)
class Graph:
    """One split of a dataset, after features were hidden and filled. It holds no test label."""

    features: Matrix
    # (2, edges): both directions, sorted, no self-loops. With times, each edge leads only from the earlier node to
    # the later one, and they are sorted by that. With relations, these are the edges of their union.
    edge_index: Tensor
    edge_weight: Tensor  # (edges,)
    y: Tensor  # (nodes,): -1 outside the train and validation sets. A regression has floats, with NaN there
    train: Tensor  # node numbers
    val: Tensor
    num_classes: int  # 1 for a regression
    normalization: str = "row"
    observed: Tensor | None = None  # (nodes, features): False where x was missing and is filled; None if nowhere
    # How x was standardized: a row of (column, mean, spread) for each column that was.
    scaler: Tensor = field(default_factory=lambda: torch.empty(0, 3))
    context: Context = field(default_factory=Context)
    # (nodes,) bool: in `predict`, the only nodes whose logits will be read. None stands for all.
    asked: Tensor | None = None
    hides_own_labels: bool = False  # in `predict`, whether a train node has to be predicted without its own label
    is_refit: bool = False  # the validation nodes are train nodes too, so `fit` is to keep its last epoch

    @property
    def is_asked(self) -> Tensor:
        return torch.ones(self.num_nodes, dtype=torch.bool) if self.asked is None else self.asked

    @property
    def has_neighbours(self) -> Tensor:
        """Says for each node whether an edge leads to it. With times, that is one from an earlier node."""
        return torch.bincount(self.edge_index[1], minlength=self.num_nodes) > 0

    @cached_property
    def target(self) -> Target:
        """What is predicted. A number's centre and spread are those of the graph that a model was fitted on."""
        if not are_numbers(self.y):
            return Classes(self.num_classes)
        return number_in(self.scaler) or Number.of(self.y[self.train])

    @property
    def has_times(self) -> bool:
        return self.context.times is not None

    @cached_property
    def timeline(self) -> tuple[Tensor, Tensor]:
        """The nodes in the order of their times, and for each node the number of strictly earlier ones."""
        times = torch.tensor(self.context.times)
        ordered, order = times.sort(stable=True)
        return order.to(self.device), torch.searchsorted(ordered, times).to(self.device)

    @property
    def nodes_to_learn_from(self) -> Tensor | slice:
        """The nodes whose features a scaler may be fitted on: all of them, but with times only the train nodes."""
        return self.train if self.has_times else slice(None)

    @property
    def _entries(self) -> Tensor:
        """The rows and columns of A, sorted by row. A row is the node that receives."""
        return self.edge_index.flip(0) if self.has_times else self.edge_index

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
        return normalized_adjacency(self._entries, self.edge_weight, self.num_nodes, self.normalization)

    @cached_property
    def links(self) -> Sparse:
        """The matrix A: the edge weights alone."""
        rows, columns = self._entries
        return Sparse(rows, columns, self.edge_weight, (self.num_nodes, self.num_nodes))

    @cached_property
    def degree(self) -> Tensor:
        """The row sums of A, with the shape (nodes,)."""
        return self.edge_weight.new_zeros(self.num_nodes).index_add_(0, self._entries[0], self.edge_weight)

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


def number_in(scaler: Tensor) -> Number | None:
    """Returns the centre and spread of a regression's label, which a scaler keeps beside those of the features."""
    for column, centre, spread in scaler.tolist():
        if column == LABEL_COLUMN:
            return Number(centre, spread)
    return None


def normalized_adjacency(
    edge_index: Tensor, weight: Tensor, nodes: int, normalization: str, degree: Tensor | None = None
) -> Sparse:
    """Returns D̃⁻¹Ã for `row`, D̃^-½ Ã D̃^-½ for `sym`, with Ã = A + I. D̃ has Ã's row sums, or else `degree`."""
    loops = torch.arange(nodes, device=edge_index.device)
    rows, columns = torch.cat([edge_index, loops.expand(2, -1)], dim=1)
    order = torch.argsort(rows * nodes + columns)
    rows, columns = rows[order], columns[order]
    values = torch.cat([weight, weight.new_ones(nodes)])[order]
    if degree is None:
        degree = values.new_zeros(nodes).index_add_(0, rows, values)
    divisor = degree[rows] if normalization == "row" else degree[rows].sqrt() * degree[columns].sqrt()
    return Sparse(rows, columns, values / divisor, (nodes, nodes))
