"""Features as ranks among the values seen in training, so that heavy tails and units do not matter. NaN stays NaN."""

import numpy as np
import torch
from torch import Tensor

from ...data import Graph
from ...kernels.randomness import lend_global_generator
from ..interface import State
from .neighbours import shown_labels

_KNOTS, _BLOCK = 128, 256  # quantiles per column; columns handled at a time
NARROW = 32  # up to so many columns, each is worth features of its own


def fit_knots(x: Tensor) -> Tensor:
    """(columns, knots): each column's quantiles over the values that are present."""
    levels, knots = torch.linspace(0, 1, _KNOTS), []
    for block in x.split(_BLOCK, 1):
        last = (block.isfinite().sum(0) - 1).clamp(min=0)
        ordered = torch.from_numpy(np.sort(block.T.numpy()))  # NaN comes last
        knots.append(ordered.gather(1, (last[:, None] * levels).round().long()))
    return torch.cat(knots).nan_to_num(0)


def ranks(x: Tensor, knots: Tensor) -> Tensor:
    """Mid-ranks: 0 at the median, and of about unit variance for a continuous column."""
    out = torch.empty_like(x)
    for block, edges, target in zip(x.split(_BLOCK, 1), knots.split(_BLOCK), out.split(_BLOCK, 1), strict=True):
        values = torch.cat([edges[:, _KNOTS // 2, None], block.T], 1)
        rank = torch.searchsorted(edges, values) + torch.searchsorted(edges, values, right=True)
        target.copy_((rank[:, 1:] - rank[:, :1]).T * (3**0.5 / _KNOTS))
    return out.masked_fill_(x.isnan(), torch.nan)


def fit_columns(graph: Graph, keep: int, components: int) -> State:
    """Of a wide table it keeps the columns that best tell the train classes apart, and principal components of all."""
    x = graph.with_gaps()
    knots = fit_knots(x)
    if len(knots) <= keep + components:
        return {"knots": knots, "kept": torch.arange(len(knots))}
    z, present = ranks(x, knots), ~x.isnan().all(1)
    del x
    centre = z.nanmean(0).nan_to_num(0)
    z = z.sub_(centre).nan_to_num_(0)
    labels, seen = shown_labels(graph)[graph.train], z[graph.train]
    between = ((labels.T @ seen).square() / labels.sum(0).clamp(min=1)[:, None]).sum(0)
    explained = (between / (seen.square().sum(0) + 1e-6)).round(decimals=4)  # or rounding errors would break ties
    kept = explained.argsort(descending=True, stable=True)[:keep]
    with lend_global_generator():
        basis = torch.svd_lowrank(z, min(components + 8, *z.shape), niter=3)[2][:, :components]
    basis = basis * basis.gather(0, basis.abs().argmax(0, keepdim=True)).sign()  # else the processor picks the signs
    spread = (z @ basis)[present].square().mean().sqrt()
    return {"knots": knots, "kept": kept, "centre": centre, "basis": basis / spread.nan_to_num(1).clamp(min=1e-6)}


def columns(state: State, graph: Graph) -> Tensor:
    z = ranks(graph.with_gaps(), state["knots"])
    kept, absent = z[:, state["kept"]], z.isnan().all(1, keepdim=True)
    if "basis" not in state:
        return kept
    projected = z.sub_(state["centre"]).nan_to_num_(0) @ state["basis"]
    return torch.cat([kept, projected.masked_fill(absent, torch.nan)], 1)
