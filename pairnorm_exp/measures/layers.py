"""Measures one layer's output, and says which of the measures are no more than rounding."""

import math

import torch
from torch import Tensor

from ..data import Graph
from ..plan.records import Scores
from . import smoothness

_MARGIN = 10  # differences of up to so many units in the last place count as rounding


def smoothness_of(h: Tensor, graph: Graph) -> Scores:
    """Returns all of `records.MEASURES` for a representation h: (nodes, width)."""
    row_diff = smoothness.row_diff(h)
    col_diff = smoothness.col_diff(h)
    return _quick_measures(h, graph) | {
        "row_diff": float(row_diff),
        "col_diff": float(col_diff),
        "row_diff_se": row_diff.standard_error,
        "col_diff_se": col_diff.standard_error,
        "effective_rank": smoothness.effective_rank(h),
    }


def _quick_measures(h: Tensor, graph: Graph) -> Scores:
    """Returns those of `records.MEASURES` whose cost is linear in the nodes, the edges and the width."""
    edge_index = graph.edge_index.to(h.device)
    edge_weight = graph.edge_weight.to(h.device)
    if graph.has_times:  # the energy is defined for edges in both directions
        edge_index, edge_weight = torch.cat([edge_index, edge_index.flip(0)], 1), edge_weight.repeat(2)
    return {
        "tpsd": smoothness.tpsd(h),
        "dirichlet_energy": smoothness.dirichlet_energy(h, edge_index, graph.normalization, edge_weight),
        "mean_average_distance": smoothness.mean_average_distance(h),
    }


def measure_layer(h: Tensor, before_norm: Tensor | None, graph: Graph, only_quick: bool) -> tuple[Scores, list[str]]:
    """Returns the `records.LAYER_MEASURES` of a layer's output, and the names of those that are at their floor.

    Args:
        before_norm: the result of the layer's own call, if it is known.
    """
    squared_norm = float(h.double().square().sum())
    if not math.isfinite(squared_norm):
        return {}, []
    values = _quick_measures(h, graph) if only_quick else smoothness_of(h, graph)
    values["unscaled_energy"] = squared_norm * (values["dirichlet_energy"] or 0)
    values["numerical_rank"] = smoothness.numerical_rank(h)
    eps = torch.finfo(h.dtype).eps
    if before_norm is not None and before_norm is not h and squared_norm:
        eps *= _cancellation(before_norm.detach(), squared_norm)
    floors = _floors(len(h), squared_norm, eps)
    return values, [name for name, value in values.items() if name in floors and (value or 0) <= floors[name]]


def _cancellation(before_norm: Tensor, squared_norm_after: float) -> float:
    """Returns the factor by which centring may have raised the share of rounding in a layer's output.

    Centring nearly equal rows leaves small values that keep the rounding of the large ones. That has happened only if
    the output is small, and the differences between the rows were small too.
    """
    squared_norm = float(before_norm.double().square().sum())
    squared_differences = smoothness.tpsd(before_norm) / (2 * len(before_norm))
    return math.sqrt(max(1, squared_norm / max(squared_norm_after, squared_differences)))


def _floors(nodes: int, squared_norm: float, eps: float) -> dict[str, float]:
    """Returns what each measure may give for equal rows whose values have been rounded to a precision of `eps`."""
    noise = (_MARGIN * eps) ** 2  # the share of ‖H‖² that is rounding
    # The cosine distance and the two ranks are computed near 1, so float64's rounding limits them too.
    near_one = max(noise, _MARGIN**2 * torch.finfo(torch.float64).eps)
    return {
        "tpsd": 2 * nodes * noise * squared_norm,
        "dirichlet_energy": noise,
        "unscaled_energy": noise * squared_norm,
        "row_diff": math.sqrt(noise * squared_norm / nodes),
        "col_diff": math.sqrt(noise / nodes),
        "mean_average_distance": near_one,
        "effective_rank": 1 + near_one,
        "numerical_rank": 1 + near_one,
    }
