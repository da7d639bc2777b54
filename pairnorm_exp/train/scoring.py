"""A fit → the numbers that are stored. This is the only place that reads test labels."""

from typing import Any

import torch

from ..data.prepare import Problem
from . import smoothness
from .interface import Fit, NotFinite
from .metrics import METRICS


def score(fit: Fit, problem: Problem, measure: bool) -> dict[str, Any]:
    logits, labels, graph = fit.logits.cpu(), problem.labels, problem.graph
    if not logits.isfinite().all():
        raise NotFinite
    result: dict[str, Any] = {"best_epoch": fit.best_epoch, "seconds": fit.seconds}
    for part, nodes in problem.split._asdict().items():
        result |= {f"{part}_{name}": float(metric(logits[nodes], labels[nodes])) for name, metric in METRICS.items()}
    test = problem.split.test
    hops, right = problem.hops[test] + 1, logits[test].argmax(1) == labels[test]
    counts = torch.bincount(hops), torch.bincount(hops[right], minlength=int(hops.max()) + 1)
    result["by_distance"] = [[d - 1, n, k] for d, (n, k) in enumerate(torch.stack(counts, 1).tolist()) if n]
    if measure:
        h = logits if fit.representation is None else fit.representation
        rows, columns = smoothness.row_diff(h), smoothness.col_diff(h)
        edges, weights = graph.edge_index.to(h.device), graph.edge_weight.to(h.device)
        result |= {
            "row_diff": float(rows),
            "col_diff": float(columns),
            "tpsd": smoothness.tpsd(h),
            "dirichlet_energy": smoothness.dirichlet_energy(h, edges, graph.normalization, weights),
            "mean_average_distance": smoothness.mean_average_distance(h),
            "row_diff_se": rows.standard_error,
            "col_diff_se": columns.standard_error,
        }
    return result
