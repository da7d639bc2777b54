"""Turns a dataset into the graph of one seed and split. Features are hidden first, then normalized, then filled in."""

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
class RawGraph:
    """A graph whose features are as they were read. Each method scales and fills them in its own way."""

    graph: Graph
    observed: Tensor  # (nodes, features) or (nodes, 1): False where a value is missing or hidden


@dataclass(frozen=True, eq=False)
class Problem:
    """A graph to fit a method on, and what only scoring may see."""

    graph: Graph
    labels: Tensor  # (nodes,), with the test labels
    split: Split
    hops: Tensor  # (nodes,): the distance to the nearest node with features, or -1 if there is none


def prepare(dataset: Dataset, inputs: Inputs) -> Problem:
    # Hiding comes first: a row's sum or a column's spread would otherwise betray the hidden values.
    raw = hide(dataset, inputs)
    graph = scale_and_fill(raw, inputs)
    hops = hops_from(raw.observed.any(1), dataset.edge_index)
    return Problem(graph=graph, labels=dataset.y, split=dataset.splits[inputs.fold], hops=hops)


def without_test_labels(dataset: Dataset, fold: int) -> Graph:
    """Returns the dataset as a graph that has the labels of one split's train and validation nodes only."""
    split = dataset.splits[fold]
    visible = torch.full_like(dataset.y, -1)
    for nodes in (split.train, split.val):
        visible[nodes] = dataset.y[nodes]
    return Graph(
        features=dataset.features,
        edge_index=dataset.edge_index,
        edge_weight=dataset.edge_weight,
        y=visible,
        train=split.train,
        val=split.val,
        num_classes=len(dataset.class_names),
    )


def hide(dataset: Dataset, inputs: Inputs) -> RawGraph:
    """Draws the missing pattern's mask, and joins it with the gaps that the dataset came with."""
    graph = replace(without_test_labels(dataset, inputs.fold), normalization=inputs.adjacency)
    missing = targets.call(inputs.missing_pattern, graph, inputs.missing_rate, np.random.default_rng(inputs.seed))
    if dataset.has_gaps:
        missing = dataset.x.isnan().logical_or_(missing)
    shape = torch.broadcast_shapes(missing.shape, (graph.num_nodes, 1))
    return RawGraph(graph, missing.logical_not().broadcast_to(shape))


def scale_and_fill(raw: RawGraph, inputs: Inputs, scaler: Tensor | None = None) -> Graph:
    """Returns the graph that a model sees.

    Args:
        scaler: the `scaler` of the graph that a model was fitted on, to treat this graph as that one was.
    """
    is_complete = bool(raw.observed.all())
    observed = raw.observed.expand(-1, raw.graph.num_features)
    x = raw.graph.features
    x = x.part(observed[x.rows, x.columns]) if isinstance(x, Sparse) else x.where(observed, 0)

    if scaler is None:
        columns = _not_binary(x) if inputs.feature_norm == "standardize" else []
        if columns:
            x = dense(x)
        scaler = _fit_scaler(x, observed, columns)
    if len(scaler):
        x = dense(x)
        _standardize(x, observed, scaler)
    if inputs.feature_norm == "row_sum":
        _divide_by_row_sums(x)

    graph = replace(raw.graph, features=x, normalization=inputs.adjacency, scaler=scaler)
    if is_complete:
        return graph
    if inputs.impute != NO_IMPUTATION:
        x = targets.call(inputs.impute, graph, observed.contiguous()).float().contiguous()
    return replace(graph, features=x, observed=observed)


def _not_binary(x: Matrix) -> list[int]:
    """Returns the columns that hold more than 0s and 1s. Only those are standardized."""
    if isinstance(x, Sparse):
        return x.columns[x.values != 1].unique().tolist()
    by_block = [((rows != 0) & (rows != 1)).any(0) for rows in row_blocks(x)]
    return torch.stack(by_block).any(0).nonzero()[:, 0].tolist()


def _fit_scaler(x: Matrix, observed: Tensor, columns: list[int]) -> Tensor:
    """Returns a row of (column, mean, spread) for each of the columns, taken over the observed values."""
    rows = []
    for column in columns:
        values = dense(x)[observed[:, column], column].double()
        rows.append([column, float(values.mean()), float(values.std(correction=0)) or 1.0])
    return torch.tensor(rows, dtype=torch.float64).view(-1, 3)


def _standardize(x: Tensor, observed: Tensor, scaler: Tensor) -> None:
    for number, mean, spread in scaler.tolist():
        column = int(number)
        known = observed[:, column]
        x[known, column] = ((x[known, column].double() - mean) / spread).float()


def _divide_by_row_sums(x: Matrix) -> None:
    if isinstance(x, Sparse):
        values = x.values
        row_sums = torch.zeros(x.shape[0], dtype=torch.float64).index_add_(0, x.rows, values.double())
        sums = row_sums.float()[x.rows]
    else:
        values = x
        sums = x.sum(1, keepdim=True)
    if not sums.isfinite().all():
        raise Overflow
    values /= sums.where(sums > 0, 1)
