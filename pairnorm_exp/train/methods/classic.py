"""Baselines that spread labels, and not features."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ...data import Graph
from ...kernels import progress
from ...plan.config import Training
from ...plan.costs import Footprint, Shape
from ...plan.values import Share
from ..interface import Fit, Procedure, State
from .logistic import Linear, logistic_regression
from .neighbours import Neighbours, shown_labels, without_own_label


class LabelPropagation(Procedure):
    """Takes `depth` steps of Y ← α·D^-½ A D^-½·Y + (1 − α)·Y₀ (Zhou et al., 2004). It uses no features.

    As in torch_geometric's `LabelPropagation`, each step clamps the classes' shares to between 0 and 1.
    """

    threadsafe = sparse_input = predicts_numbers = True

    def __init__(self, features: int, classes: int, depth: int, alpha: Share = 0.99) -> None:
        super().__init__()
        self.depth = depth
        self.alpha = alpha

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        return Fit(self.predict({}, graph), best_epoch=0, state={})

    def predict(self, state: State, graph: Graph) -> Tensor:
        near = Neighbours(graph)

        def logits_from(known: Tensor) -> Tensor:
            beliefs = known
            for step in range(1, self.depth + 1):
                beliefs = graph.target.bounded(self.alpha * near.symmetric(beliefs) + (1 - self.alpha) * known)
                progress.report_epoch(step, self.depth)
            return graph.target.decode(beliefs)

        return _from_known_labels(graph, logits_from)

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        return Footprint(shape.classes)


class IterativeClassification(Procedure):
    """Classifies from the features and the counts of the neighbours' labels, `depth` times (Lu and Getoor, 2003).

    A classifier on the features alone gives the first labels.
    """

    threadsafe = True

    def __init__(self, features: int, classes: int, depth: int) -> None:
        super().__init__()
        self.depth = depth

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        # One penalty serves both features and counts, so a typical non-zero feature is brought to 1.
        train_rows = graph.x[graph.train]
        unit = (train_rows.square().sum() / train_rows.count_nonzero()).sqrt().nan_to_num(1)
        x = graph.x / unit
        local = logistic_regression(x, graph)
        relational = local
        if self.depth:
            relational = logistic_regression(_with_label_counts(x, local(x), shown_labels(graph), graph), graph)
        state = {"unit": unit, "w0": local.weight, "b0": local.bias, "w1": relational.weight, "b1": relational.bias}
        return Fit(self.predict(state, graph), best_epoch=0, state=state)

    def predict(self, state: State, graph: Graph) -> Tensor:
        local = Linear(state["w0"], state["b0"])
        relational = Linear(state["w1"], state["b1"])
        x = graph.x / state["unit"]

        def logits_from(known: Tensor) -> Tensor:
            logits = local(x)
            for _ in range(self.depth):
                logits = relational(_with_label_counts(x, logits, known, graph))
            return logits

        return _from_known_labels(graph, logits_from)

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        return Footprint(shape.classes)


def _from_known_labels(graph: Graph, logits_from: Callable[[Tensor], Tensor]) -> Tensor:
    """Returns the logits from the train labels. A train node sees its own, unless `graph.hides_own_labels` is set."""
    if graph.hides_own_labels:
        return without_own_label({}, graph, logits_from)
    return logits_from(shown_labels(graph))


def _with_label_counts(x: Tensor, logits: Tensor, known: Tensor, graph: Graph) -> Tensor:
    """Appends to x how many neighbours have each label, known or predicted."""
    predicted = F.one_hot(logits.argmax(1), graph.num_classes).to(x)
    labels = known.to(x).where(known.any(1, keepdim=True), predicted)
    return torch.cat([x, graph.links.multiply(labels)], 1)
