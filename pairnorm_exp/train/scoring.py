"""A fit → the numbers that are stored. Only this file and `assessment` read test labels."""

import torch
from torch import Tensor

from ..data import Graph
from ..data.dataset import Split
from ..data.prepare import Problem
from ..measures import smoothness
from ..measures.scores import compute
from ..plan.metrics import METRICS
from ..plan.records import Result, Scores
from .interface import Fit, NotFinite


def score(fit: Fit, problem: Problem, measure: bool) -> Result:
    logits = fit.logits.cpu()
    result = score_logits(logits, problem.labels, problem.split, problem.hops)
    more = measures(logits if fit.representation is None else fit.representation, problem.graph) if measure else {}
    return Result(fit.best_epoch, fit.seconds, result.by_distance, result.scores | more)


def measures(h: Tensor, graph: Graph) -> Scores:
    rows, columns = smoothness.row_diff(h), smoothness.col_diff(h)
    edges, weights = graph.edge_index.to(h.device), graph.edge_weight.to(h.device)
    return {
        "row_diff": float(rows),
        "col_diff": float(columns),
        "tpsd": smoothness.tpsd(h),
        "dirichlet_energy": smoothness.dirichlet_energy(h, edges, graph.normalization, weights),
        "mean_average_distance": smoothness.mean_average_distance(h),
        "row_diff_se": rows.standard_error,
        "col_diff_se": columns.standard_error,
        "effective_rank": smoothness.effective_rank(h),
    }


def score_logits(logits: Tensor, labels: Tensor, split: Split, hops: Tensor) -> Result:
    if not logits.isfinite().all():
        raise NotFinite
    scores: Scores = {}
    for part, nodes in split._asdict().items():
        scores |= part_scores(part, logits[nodes], labels[nodes])
    distance, right = hops[split.test] + 1, logits[split.test].argmax(1) == labels[split.test]
    counts = torch.bincount(distance), torch.bincount(distance[right], minlength=int(distance.max()) + 1)
    return Result(0, 0.0, [(d - 1, n, k) for d, (n, k) in enumerate(torch.stack(counts, 1).tolist()) if n], scores)


def guessing(labels: Tensor, split: Split) -> Scores:
    """The best that a model can score if it says the same of every node."""
    scores: Scores = {}
    for part, nodes in split._asdict().items():
        logits = torch.bincount(labels[nodes]).clamp(min=1e-9).log()
        scores |= part_scores(part, logits.expand(len(nodes), -1), labels[nodes])
    return scores


def part_scores(part: str, logits: Tensor, labels: Tensor) -> Scores:
    alike = bool((labels == labels[0]).all())
    return {
        f"{part}_{name}": None if alike and metric.needs_two_classes else float(compute(metric, logits, labels))
        for name, metric in METRICS.items()
    }
