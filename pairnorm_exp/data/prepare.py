"""Dataset → the graph of one seed and split: hide, normalize, fill."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..errors import Overflow
from ..kernels.sparse import Sparse
from ..plan import targets
from ..plan.trial import NO_IMPUTATION, Inputs
from .dataset import Dataset, Split, hops_from
from .graph import Graph
from .matrix import Matrix, dense, row_blocks


@dataclass(frozen=True, eq=False)
class Problem:
    """A graph for the trainer, and what only scoring may see."""

    graph: Graph
    labels: Tensor  # (nodes,), test labels included
    split: Split
    hops: Tensor  # (nodes,): distance to the nearest node with features, -1 if there is none
    scaler: Tensor  # see `scale_and_fill`


def prepare(dataset: Dataset, inputs: Inputs) -> Problem:
    split = dataset.splits[inputs.fold]
    visible = torch.full_like(dataset.y, -1)
    for nodes in (split.train, split.val):
        visible[nodes] = dataset.y[nodes]
    x, edges = dataset.features, (dataset.edge_index, dataset.edge_weight)
    graph = Graph(x, *edges, visible, split.train, split.val, len(dataset.class_names), inputs.adjacency)
    hidden = targets.call(inputs.missing_pattern, graph, inputs.missing_rate, np.random.default_rng(inputs.seed))
    # Hiding comes first: a row's sum or a column's spread would otherwise betray the hidden values.
    observed = (dataset.x.isnan().logical_or_(hidden) if dataset.has_gaps else hidden).logical_not()
    observed = observed.broadcast_to(torch.broadcast_shapes(observed.shape, (len(visible), 1)))
    graph, scaler = scale_and_fill(graph, observed, inputs)
    return Problem(graph, dataset.y, split, hops_from(observed.any(1), dataset.edge_index), scaler)


def scale_and_fill(
    graph: Graph, observed: Tensor, inputs: Inputs, scaler: Tensor | None = None
) -> tuple[Graph, Tensor]:
    """observed: (nodes, features) or (nodes, 1). scaler: an earlier call's, to treat a new graph as that one was."""
    complete, x, observed = bool(observed.all()), graph.features, observed.expand(-1, graph.num_features)
    x = x.part(observed[x.rows, x.columns]) if isinstance(x, Sparse) else x.where(observed, 0)
    columns = _not_binary(x) if scaler is None and inputs.feature_norm == "standardize" else []
    if columns or (scaler is not None and len(scaler)):
        x = dense(x)
        scaler = _fit_scaler(x, observed, columns) if scaler is None else scaler
        for column, mean, spread in scaler.tolist():
            known = observed[:, int(column)]
            x[known, int(column)] = ((x[known, int(column)].double() - mean) / spread).float()
    if inputs.feature_norm == "row_sum":
        _divide_by_row_sums(x)
    graph = replace(graph, features=x)
    if not complete and inputs.impute != NO_IMPUTATION:
        x = targets.call(inputs.impute, graph, observed.contiguous()).float().contiguous()
    graph = replace(graph, features=x, observed=None if complete else observed)
    return graph, torch.empty(0, 3) if scaler is None else scaler


def _divide_by_row_sums(x: Matrix) -> None:
    if isinstance(x, Sparse):
        values, sums = (
            x.values,
            torch.zeros(x.shape[0]).double().index_add_(0, x.rows, x.values.double()).float()[x.rows],
        )
    else:
        values, sums = x, x.sum(1, keepdim=True)
    if not sums.isfinite().all():
        raise Overflow
    values /= sums.where(sums > 0, 1)


def _not_binary(x: Matrix) -> list[int]:
    """Columns of 0s and 1s are not standardized."""
    if isinstance(x, Sparse):
        return x.columns[x.values != 1].unique().tolist()
    return torch.stack([((rows != 0) & (rows != 1)).any(0) for rows in row_blocks(x)]).any(0).nonzero()[:, 0].tolist()


def _fit_scaler(x: Tensor, observed: Tensor, columns: list[int]) -> Tensor:
    """Rows of (column, mean, spread) over the observed values."""
    rows = []
    for column in columns:
        values = x[observed[:, column], column].double()
        rows.append([column, float(values.mean()), float(values.std(correction=0)) or 1.0])
    return torch.tensor(rows, dtype=torch.float64).view(-1, 3)
