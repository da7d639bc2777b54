"""Turns a fitted model into the stored numbers. It and `predict/assessment.py` alone score on test labels."""

import torch
from torch import Tensor

from ..data import Graph
from ..data.dataset import Split
from ..data.prepare import Problem
from ..measures import smoothness
from ..measures.scores import compute
from ..plan.metrics import METRICS
from ..plan.records import Result, Scores
from .fitted import FittedModel
from .interface import NotFinite


def score(fitted: FittedModel, problem: Problem, measure: bool = False) -> Result:
    """Scores a model on the problem that it was fitted on. With `measure`, it also measures its smoothness."""
    logits = fitted.logits_to_score().cpu()
    if not logits.isfinite().all():
        raise NotFinite
    scores: Scores = {}
    for part, nodes in problem.split._asdict().items():
        scores |= _part_scores(part, logits[nodes], problem.labels[nodes])
    if measure:
        representation = logits if fitted.representation is None else fitted.representation
        scores |= smoothness_of(representation, problem.graph)
    return Result(
        best_epoch=fitted.best_epoch, seconds=fitted.seconds, by_distance=_by_distance(logits, problem), scores=scores
    )


def smoothness_of(h: Tensor, graph: Graph) -> Scores:
    """Returns all of `records.MEASURES` for a representation h: (nodes, width)."""
    row_diff = smoothness.row_diff(h)
    col_diff = smoothness.col_diff(h)
    edge_index = graph.edge_index.to(h.device)
    edge_weight = graph.edge_weight.to(h.device)
    return {
        "row_diff": float(row_diff),
        "col_diff": float(col_diff),
        "tpsd": smoothness.tpsd(h),
        "dirichlet_energy": smoothness.dirichlet_energy(h, edge_index, graph.normalization, edge_weight),
        "mean_average_distance": smoothness.mean_average_distance(h),
        "row_diff_se": row_diff.standard_error,
        "col_diff_se": col_diff.standard_error,
        "effective_rank": smoothness.effective_rank(h),
    }


def guessing(labels: Tensor, split: Split) -> Scores:
    """Returns the best scores that a model can have if it says the same of every node."""
    scores: Scores = {}
    for part, nodes in split._asdict().items():
        logits = torch.bincount(labels[nodes]).clamp(min=1e-9).log()
        scores |= _part_scores(part, logits.expand(len(nodes), -1), labels[nodes])
    return scores


def _part_scores(part: str, logits: Tensor, labels: Tensor) -> Scores:
    has_one_class = bool((labels == labels[0]).all())
    scores: Scores = {}
    for name, metric in METRICS.items():
        is_undefined = has_one_class and metric.needs_two_classes
        scores[f"{part}_{name}"] = None if is_undefined else float(compute(metric, logits, labels))
    return scores


def _by_distance(logits: Tensor, problem: Problem) -> list[tuple[int, int, int]]:
    """Counts the test nodes, and the correct ones among them, at each distance from the nearest node with features."""
    test = problem.split.test
    is_correct = logits[test].argmax(1) == problem.labels[test]
    distances, place, nodes = problem.hops[test].unique(return_inverse=True, return_counts=True)
    correct = torch.bincount(place[is_correct], minlength=len(distances))
    return list(zip(distances.tolist(), nodes.tolist(), correct.tolist(), strict=True))
