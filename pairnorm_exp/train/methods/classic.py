"""Baselines that spread labels, and not features."""

from functools import partial

import torch
import torch.nn.functional as F
import torch_geometric.nn as geometric
from torch import Tensor

from ...data import Graph
from ...data.target import Number
from ...plan.config import Training
from ...plan.task import Method
from ...plan.values import Share
from ..interface import Cost, Fit, Procedure, Shape, State
from .logistic import Linear, logistic_regression, with_known_labels
from .neighbours import shown_labels


class LabelPropagation(Procedure):
    """Takes `depth` steps of Y ← α·D^-½ A D^-½·Y + (1 − α)·Y₀ (Zhou et al., 2004). It uses no features."""

    threadsafe = sparse_input = predicts_numbers = True

    def __init__(self, features: int, classes: int, depth: int, alpha: Share = 0.99) -> None:
        super().__init__()
        self.depth = depth
        self.alpha = alpha

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        return Fit(self.predict({}, graph), best_epoch=0, state={})

    def predict(self, state: State, graph: Graph) -> Tensor:
        known = shown_labels(graph)
        weights = graph.edge_weight / graph.degree[graph.edge_index].sqrt().prod(0)
        spread = partial(
            geometric.LabelPropagation(self.depth, self.alpha), known, graph.edge_index, edge_weight=weights
        )
        if isinstance(graph.target, Number):  # its encoding must not be clamped to between 0 and 1
            return graph.target.decode(spread(post_step=lambda beliefs: beliefs))
        beliefs = spread()
        return (F.normalize(beliefs, p=1, eps=1e-30) + 1e-6).log()

    def cost(self, shape: Shape, method: Method) -> Cost:
        messages = shape.entries * max(shape.classes, 2)
        return Cost(core_seconds=0.02 + method.depth * messages * 4e-9, memory=12 * messages)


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
        relational = logistic_regression(_with_label_counts(x, local(x), graph), graph) if self.depth else local
        state = {"unit": unit, "w0": local.weight, "b0": local.bias, "w1": relational.weight, "b1": relational.bias}
        return Fit(self.predict(state, graph), best_epoch=0, state=state)

    def predict(self, state: State, graph: Graph) -> Tensor:
        local = Linear(state["w0"], state["b0"])
        relational = Linear(state["w1"], state["b1"])
        x = graph.x / state["unit"]
        logits = local(x)
        for _ in range(self.depth):
            logits = relational(_with_label_counts(x, logits, graph))
        return logits

    def cost(self, shape: Shape, method: Method) -> Cost:
        products = method.depth * shape.cells + 100 * shape.train * shape.features
        return Cost(core_seconds=0.3 + products * 3e-9, memory=12 * shape.cells)


def _with_label_counts(x: Tensor, logits: Tensor, graph: Graph) -> Tensor:
    """Appends to x how many neighbours have each label, known or predicted."""
    labels = with_known_labels(F.one_hot(logits.argmax(1), graph.num_classes).to(x), graph)
    return torch.cat([x, graph.links.multiply(labels)], 1)
