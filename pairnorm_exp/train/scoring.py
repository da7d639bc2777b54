"""Turns a fitted model into the stored numbers. It and `tabular/trust/assessment.py` alone score on test labels."""

from collections.abc import Collection

import torch
from torch import Tensor

from ..data.dataset import Split
from ..data.prepare import Problem
from ..data.target import target_of
from ..errors import ConfigError
from ..measures.scores import score_or_none
from ..plan.metrics import Metric, metric_named, metric_of
from ..plan.records import Result, Scores
from ..plan.task import Task
from .fitted import FittedModel
from .interface import NotFinite


def score(fitted: FittedModel, problem: Problem, task: Task, measure: bool = False) -> Result:
    """Scores a model on the problem that it was fitted on. With `measure`, it also measures its smoothness."""
    metrics = list(problem.graph.target.kind.metrics.values())
    metrics += [metric_named(own.target) for own in task.metrics]
    logits = fitted.logits_to_score().cpu()
    if not logits.isfinite().all():
        raise NotFinite
    scores: Scores = {}
    for part, nodes in problem.split._asdict().items():
        scores |= _part_scores(part, logits[nodes], problem.labels[nodes], metrics)
    selected_by = metric_of(task.select_by)
    if scores[f"val_{selected_by.name}"] is None:
        raise ConfigError(f"The metric {selected_by.function} gave no number for the validation nodes in any epoch.")
    if measure:
        from ..measures.layers import smoothness_of

        representation = logits if fitted.representation is None else fitted.representation
        scores |= smoothness_of(representation, problem.graph)
    return Result(
        best_epoch=fitted.best_epoch,
        seconds=fitted.seconds,
        by_distance=_by_distance(logits, problem),
        scores=scores,
        epochs=fitted.epochs,
        parameters=fitted.parameters,
        diverged_at=fitted.diverged_at,
    )


def guessing(labels: Tensor, split: Split, metrics: Collection[Metric] | None = None) -> Scores:
    """Returns the scores of saying the same of every node: each part's own shares of the classes, or its own mean."""
    target = target_of(labels, classes=int(labels.nan_to_num().max()) + 1)
    if metrics is None:
        metrics = target.kind.metrics.values()
    scores: Scores = {}
    for part, nodes in split._asdict().items():
        logits = target.guess(labels[nodes])
        scores |= _part_scores(part, logits.expand(len(nodes), -1), labels[nodes], metrics)
    return scores


def _part_scores(part: str, logits: Tensor, labels: Tensor, metrics: Collection[Metric]) -> Scores:
    return {f"{part}_{metric.name}": score_or_none(metric, logits, labels) for metric in metrics}


def _by_distance(logits: Tensor, problem: Problem) -> list[tuple[int, int, int]]:
    """Counts the test nodes, and the correct ones among them, at each distance from the nearest node with features.

    In a regression, no node counts as correct.
    """
    test = problem.split.test
    is_correct = problem.graph.target.is_correct(logits[test], problem.labels[test])
    distances, place, nodes = problem.hops[test].unique(return_inverse=True, return_counts=True)
    correct = torch.bincount(place[is_correct], minlength=len(distances))
    return list(zip(distances.tolist(), nodes.tolist(), correct.tolist(), strict=True))
