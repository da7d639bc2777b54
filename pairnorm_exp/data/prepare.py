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


def prepare(dataset: Dataset, inputs: Inputs) -> Problem:
    split = dataset.splits[inputs.fold]
    visible = torch.full_like(dataset.y, -1)
    for nodes in (split.train, split.val):
        visible[nodes] = dataset.y[nodes]
    edges = dataset.edge_index, dataset.edge_weight
    graph = Graph(dataset.x, *edges, visible, split.train, split.val, len(dataset.class_names), inputs.adjacency)
    hidden = targets.call(inputs.missing_pattern, graph, inputs.missing_rate, np.random.default_rng(inputs.seed))
    observed = dataset.x.isnan().logical_or_(hidden).logical_not_()
    # Hiding comes first: a row's sum or a column's spread would otherwise betray the hidden values.
    graph = replace(graph, x=dataset.x.where(observed, 0))
    _NORMALIZATIONS[inputs.feature_norm](graph.x, observed)
    if not observed.all():
        graph = replace(graph, x=targets.call(inputs.impute, graph, observed).float().contiguous())
    return Problem(graph, dataset.y, split, hops_from(observed.any(1), dataset.edge_index))


def _row_sum(x: Tensor, observed: Tensor) -> None:
    sums = x.sum(1, keepdim=True)
    if not sums.isfinite().all():
        raise Overflow
    x /= sums.where(sums > 0, 1)


def _standardize(x: Tensor, observed: Tensor) -> None:
    """Mean 0 and spread 1 over each column's observed values. Columns of 0s and 1s stay as they are."""
    for column in ((x != 0) & (x != 1)).any(0).nonzero().flatten():
        known = observed[:, column]
        values = x[known, column].double()
        spread = values.std(correction=0)
        x[known, column] = ((values - values.mean()) / (spread if spread > 0 else 1)).float()


_NORMALIZATIONS = {"row_sum": _row_sum, "standardize": _standardize, "none": lambda x, observed: None}
