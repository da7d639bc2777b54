"""Dataset → the graph of one seed and split: hide, normalize, fill."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..errors import Overflow
from ..plan import targets
from ..plan.trial import Inputs
from .dataset import Dataset, Split, hops_from
from .graph import Graph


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
    edges = dataset.edge_index, dataset.edge_weight
    graph = Graph(dataset.x, *edges, visible, split.train, split.val, len(dataset.class_names), inputs.adjacency)
    hidden = targets.call(inputs.missing_pattern, graph, inputs.missing_rate, np.random.default_rng(inputs.seed))
    # Hiding comes first: a row's sum or a column's spread would otherwise betray the hidden values.
    observed = dataset.x.isnan().logical_or_(hidden).logical_not_()
    graph, scaler = scale_and_fill(graph, observed, inputs)
    return Problem(graph, dataset.y, split, hops_from(observed.any(1), dataset.edge_index), scaler)


def scale_and_fill(
    graph: Graph, observed: Tensor, inputs: Inputs, scaler: Tensor | None = None
) -> tuple[Graph, Tensor]:
    """scaler: an earlier call's, to treat a new graph as that one was."""
    x = graph.x.where(observed, 0)
    if scaler is None:
        scaler = _fit_scaler(x, observed) if inputs.feature_norm == "standardize" else torch.empty(0, 3)
    for column, mean, spread in scaler.tolist():
        known = observed[:, int(column)]
        x[known, int(column)] = ((x[known, int(column)].double() - mean) / spread).float()
    if inputs.feature_norm == "row_sum":
        sums = x.sum(1, keepdim=True)
        if not sums.isfinite().all():
            raise Overflow
        x /= sums.where(sums > 0, 1)
    graph = replace(graph, x=x)
    if not observed.all():
        graph = replace(graph, x=targets.call(inputs.impute, graph, observed).float().contiguous(), observed=observed)
    return graph, scaler


def _fit_scaler(x: Tensor, observed: Tensor) -> Tensor:
    """Rows of (column, mean, spread) over the observed values. Columns of 0s and 1s stay as they are."""
    rows = []
    for column in ((x != 0) & (x != 1)).any(0).nonzero().flatten().tolist():
        values = x[observed[:, column], column].double()
        rows.append([column, float(values.mean()), float(values.std(correction=0)) or 1.0])
    return torch.tensor(rows, dtype=torch.float64).view(-1, 3)
