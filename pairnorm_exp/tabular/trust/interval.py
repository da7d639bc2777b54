"""Gives a regression's predictions a 90 % interval, from the errors on the validation nodes.

This is split conformal prediction, within groups of nodes whose predictions are of like size (Vovk et al., 2005). So
the interval is wider where the model errs more, and reaches further on the side to which its errors are skewed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

_TAIL = 0.05  # the share of labels on each side of the interval
_NODES_PER_GROUP = 200
_MOST_GROUPS = 8
_FEWEST_NODES = 50  # with or without features, for margins of their own


@dataclass(frozen=True)
class Margins:
    """How far a 90 % interval reaches below and above some predicted numbers. Between those it is interpolated."""

    predicted: list[float]  # in rising order
    below: list[float]
    above: list[float]


@dataclass(frozen=True)
class Interval:
    """The margins of a regression's predictions. Nodes without any feature usually need wider ones."""

    with_features: Margins
    without_features: Margins


class Bounds(NamedTuple):
    """Each node's interval."""

    low: np.ndarray
    high: np.ndarray


def fit_interval(logits: Tensor, labels: Tensor, has_features: Tensor) -> Interval:
    """Learns the margins from nodes that the model was not trained on. logits: (nodes, 1). The others: (nodes,)."""

    def margins_for(nodes: Tensor) -> Margins:
        if nodes.sum() < _FEWEST_NODES:
            nodes = torch.ones_like(nodes)
        return fit_margins(logits[nodes, 0].double().numpy(), labels[nodes].double().numpy())

    return Interval(with_features=margins_for(has_features), without_features=margins_for(~has_features))


def fit_margins(predicted: np.ndarray, labels: np.ndarray) -> Margins:
    """Learns the margins of one kind of node."""
    groups = np.clip(len(predicted) // _NODES_PER_GROUP, 1, _MOST_GROUPS)
    group_of_node = np.searchsorted(np.quantile(predicted, np.arange(1, groups) / groups), predicted)
    margins = Margins(predicted=[], below=[], above=[])
    for group in np.unique(group_of_node):
        inside = group_of_node == group
        # Weibull's quantile p has the rank p (n + 1), below which a new node falls with the probability p.
        lowest, highest = np.quantile(labels[inside] - predicted[inside], [_TAIL, 1 - _TAIL], method="weibull")
        margins.predicted.append(float(np.median(predicted[inside])))
        margins.below.append(max(-float(lowest), 0.0))
        margins.above.append(max(float(highest), 0.0))
    return margins


def bounds_of(interval: Interval, logits: Tensor, has_features: Tensor) -> Bounds:
    """Returns the interval around each predicted number."""
    predicted = logits[:, 0].double().numpy()
    has_any = has_features.numpy()
    low, high = predicted.copy(), predicted.copy()
    for margins, nodes in ((interval.with_features, has_any), (interval.without_features, ~has_any)):
        low[nodes], high[nodes] = bounds_within(margins, predicted[nodes])
    return Bounds(low, high)


def bounds_within(margins: Margins, predicted: np.ndarray) -> Bounds:
    """Returns the interval around each predicted number, for nodes of one kind."""
    return Bounds(
        low=predicted - np.interp(predicted, margins.predicted, margins.below),
        high=predicted + np.interp(predicted, margins.predicted, margins.above),
    )
