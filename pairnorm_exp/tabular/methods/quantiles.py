"""Turns features into ranks among the values seen in training, so that heavy tails and units do not matter.

NaN stays NaN.
"""

import numpy as np
import torch
from torch import Tensor

from ...data import Graph
from ...kernels.randomness import lend_global_generator
from ...kernels.ranks import doubled_ranks
from ...kernels.simd import array
from ...train.interface import State
from ...train.methods.neighbours import shown_labels

NARROW = 32  # up to so many columns, each is worth derived features of its own
_KNOTS = 128  # quantiles for each column
_BLOCK = 256  # columns that are handled at a time


def fit_knots(x: Tensor) -> Tensor:
    """Returns (columns, knots): each column's quantiles over the values that are present."""
    levels = torch.linspace(0, 1, _KNOTS)
    knots = []
    for block in x.split(_BLOCK, 1):
        ordered = torch.from_numpy(np.sort(block.T.numpy()))  # NaN comes last
        last_present = (block.isfinite().sum(0) - 1).clamp(min=0)
        knots.append(ordered.gather(1, (last_present[:, None] * levels).round().long()))
    return torch.cat(knots).nan_to_num(0)


def ranks(x: Tensor, knots: Tensor) -> Tensor:
    """Returns mid-ranks, which are 0 at the median and have about unit variance for a continuous column."""
    of_medians = doubled_ranks(array(knots[None, :, _KNOTS // 2]), array(knots))
    doubled = doubled_ranks(array(x), array(knots))
    doubled -= of_medians
    return torch.from_numpy(doubled).mul_(3**0.5 / _KNOTS)


def fit_columns(graph: Graph, keep: int, components: int) -> State:
    """Returns the state that `ranked_columns` needs.

    A narrow table keeps all its columns. A wide one keeps those that best tell the train classes apart, and the
    principal components of all.
    """
    x = graph.with_gaps()
    past = graph.nodes_to_learn_from
    knots = fit_knots(x[past])
    if len(knots) <= keep + components:
        return {"knots": knots, "kept": torch.arange(len(knots))}
    ranked = ranks(x, knots)
    has_features = ~x.isnan().all(1)
    del x
    centre = ranked[past].nanmean(0).nan_to_num(0)
    centred = ranked.sub_(centre).nan_to_num_(0)
    return {
        "knots": knots,
        "kept": most_telling(centred[graph.train], shown_labels(graph)[graph.train])[:keep],
        "centre": centre,
        "basis": _principal_axes(centred[past], has_features[past], components),
    }


def most_telling(centred: Tensor, labels: Tensor) -> Tensor:
    """Orders the columns by the share of their variance that lies between the classes. The labels are encoded."""
    between = ((labels.T @ centred).square() / labels.sum(0).clamp(min=1)[:, None]).sum(0)
    share = between / (centred.square().sum(0) + 1e-6)
    return share.round(decimals=4).argsort(descending=True, stable=True)  # or rounding errors would break the ties


def _principal_axes(centred: Tensor, has_features: Tensor, components: int) -> Tensor:
    """Returns (columns, components), scaled so that the nodes with features project to unit size."""
    with lend_global_generator():
        _, _, axes = torch.svd_lowrank(centred, min(components + 8, *centred.shape), niter=3)
    axes = axes[:, :components]
    axes = axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()  # or the processor would pick the signs
    spread = (centred @ axes)[has_features].square().mean().sqrt()
    return axes / spread.nan_to_num(1).clamp(min=1e-6)


def ranked_columns(state: State, graph: Graph) -> Tensor:
    """Returns the ranks of the kept columns and, for a wide table, the principal components beside them."""
    ranked = ranks(graph.with_gaps(), state["knots"])
    kept = ranked[:, state["kept"]]
    if "basis" not in state:
        return kept
    lacks_features = ranked.isnan().all(1, keepdim=True)
    projected = ranked.sub_(state["centre"]).nan_to_num_(0) @ state["basis"]
    return torch.cat([kept, projected.masked_fill(lacks_features, torch.nan)], 1)
