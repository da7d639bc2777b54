"""Baselines that spread labels, not features."""

import torch
import torch.nn.functional as F
import torch_geometric.nn as geometric
from torch import Tensor, nn

from ...data import Graph
from ...plan.config import Training
from ...plan.trial import Trial
from ...plan.values import Share
from ..interface import Cost, Fit, Shape, State
from .logistic import Linear, logistic_regression, with_known_labels


class LabelPropagation(nn.Module):
    """`depth` steps of Y ← α·D^-½ A D^-½·Y + (1 − α)·Y₀ (Zhou et al., 2004). It uses no features."""

    trainer, threadsafe, sparse_input = "procedure", True, True

    def __init__(self, features: int, classes: int, depth: int, alpha: Share = 0.99) -> None:
        super().__init__()
        self.depth, self.alpha = depth, alpha

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        return Fit(self.predict({}, graph), 0, state={})

    def predict(self, state: State, graph: Graph) -> Tensor:
        known = with_known_labels(graph.edge_weight.new_zeros(graph.num_nodes, graph.num_classes), graph)
        weights = graph.edge_weight / graph.degree[graph.edge_index].sqrt().prod(0)
        beliefs = geometric.LabelPropagation(self.depth, self.alpha)(known, graph.edge_index, edge_weight=weights)
        return (F.normalize(beliefs, p=1, eps=1e-30) + 1e-6).log()

    def cost(self, shape: Shape, trial: Trial) -> Cost:
        return Cost(0.02 + trial.depth * shape.entries * shape.classes * 4e-9, 12 * shape.entries * shape.classes)


class IterativeClassification(nn.Module):
    """Lu and Getoor, 2003: classify from features and the counts of the neighbours' labels, `depth` times.

    A classifier on features alone gives the first labels.
    """

    trainer, threadsafe = "procedure", True

    def __init__(self, features: int, classes: int, depth: int) -> None:
        super().__init__()
        self.depth = depth

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        seen = graph.x[graph.train]
        # One penalty serves features and counts, so a typical non-zero feature is brought to 1.
        unit = (seen.square().sum() / seen.count_nonzero()).sqrt().nan_to_num(1)
        x = graph.x / unit
        local = logistic_regression(x, graph)
        relational = logistic_regression(self._with_counts(x, local(x), graph), graph) if self.depth else local
        state = {"unit": unit, "w0": local.weight, "b0": local.bias, "w1": relational.weight, "b1": relational.bias}
        return Fit(self.predict(state, graph), 0, state=state)

    def predict(self, state: State, graph: Graph) -> Tensor:
        x = graph.x / state["unit"]
        logits = Linear(state["w0"], state["b0"])(x)
        for _ in range(self.depth):
            logits = Linear(state["w1"], state["b1"])(self._with_counts(x, logits, graph))
        return logits

    def _with_counts(self, x: Tensor, logits: Tensor, graph: Graph) -> Tensor:
        labels = with_known_labels(F.one_hot(logits.argmax(1), graph.num_classes).to(x), graph)
        return torch.cat([x, graph.links.multiply(labels)], 1)

    def cost(self, shape: Shape, trial: Trial) -> Cost:
        cells = shape.nodes * shape.features
        return Cost(0.3 + (trial.depth * cells + 100 * shape.train * shape.features) * 3e-9, 12 * cells)
