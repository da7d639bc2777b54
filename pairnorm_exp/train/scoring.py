"""A fit → the numbers that are stored. This is the only place that reads test labels."""

import torch
from torch import Tensor

from ..data.dataset import Split
from ..data.prepare import Problem
from ..plan.metrics import METRICS
from ..plan.records import Result, Scores
from . import smoothness
from .interface import Fit, NotFinite
from .metrics import compute


def score(fit: Fit, problem: Problem, measure: bool) -> Result:
    logits, labels, graph = fit.logits.cpu(), problem.labels, problem.graph
    if not logits.isfinite().all():
        raise NotFinite
    scores: Scores = {}
    for part, nodes in problem.split._asdict().items():
        scores |= _scores(part, logits[nodes], labels[nodes])
    test = problem.split.test
    hops, right = problem.hops[test] + 1, logits[test].argmax(1) == labels[test]
    counts = torch.bincount(hops), torch.bincount(hops[right], minlength=int(hops.max()) + 1)
    by_distance = [(d - 1, n, k) for d, (n, k) in enumerate(torch.stack(counts, 1).tolist()) if n]
    if measure:
        h = logits if fit.representation is None else fit.representation
        rows, columns = smoothness.row_diff(h), smoothness.col_diff(h)
        edges, weights = graph.edge_index.to(h.device), graph.edge_weight.to(h.device)
        scores |= {
            "row_diff": float(rows),
            "col_diff": float(columns),
            "tpsd": smoothness.tpsd(h),
            "dirichlet_energy": smoothness.dirichlet_energy(h, edges, graph.normalization, weights),
            "mean_average_distance": smoothness.mean_average_distance(h),
            "row_diff_se": rows.standard_error,
            "col_diff_se": columns.standard_error,
        }
    return Result(fit.best_epoch, fit.seconds, by_distance, scores)


def guessing(labels: Tensor, split: Split) -> Scores:
    """The best that a model can score if it says the same of every node."""
    scores: Scores = {}
    for part, nodes in split._asdict().items():
        logits = torch.bincount(labels[nodes]).clamp(min=1e-9).log()
        scores |= _scores(part, logits.expand(len(nodes), -1), labels[nodes])
    return scores


def _scores(part: str, logits: Tensor, labels: Tensor) -> Scores:
    alike = bool((labels == labels[0]).all())
    return {
        f"{part}_{name}": None if alike and metric.needs_two_classes else float(compute(metric, logits, labels))
        for name, metric in METRICS.items()
    }
