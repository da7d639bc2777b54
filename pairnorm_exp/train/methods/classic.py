"""Baselines that spread labels, not features."""

import torch
import torch.nn.functional as F
from torch import nn

from ...data import Graph
from ...plan.config import Training
from ...plan.trial import Trial
from ...plan.values import Share
from ..interface import Cost, Fit, Shape
from .logistic import logistic_regression, with_known_labels


class LabelPropagation(nn.Module):
    """`depth` steps of Y ← α·D^-½ A D^-½·Y + (1 − α)·Y₀ (Zhou et al., 2004). It uses no features."""

    trainer = "procedure"

    def __init__(self, features: int, classes: int, depth: int, alpha: Share = 0.99) -> None:
        super().__init__()
        self.depth, self.alpha = depth, alpha

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        from torch_geometric.nn import LabelPropagation

        known = with_known_labels(graph.x.new_zeros(graph.num_nodes, graph.num_classes), graph)
        weights = graph.edge_weight / graph.degree[graph.edge_index].sqrt().prod(0)
        beliefs = LabelPropagation(self.depth, self.alpha)(known, graph.edge_index, edge_weight=weights)
        return Fit((F.normalize(beliefs, p=1, eps=1e-30) + 1e-6).log(), 0)

    def cost(self, shape: Shape, trial: Trial) -> Cost:
        return Cost(0.02 + trial.depth * shape.entries * shape.classes * 4e-9, 12 * shape.entries * shape.classes)


class IterativeClassification(nn.Module):
    """Lu and Getoor, 2003: classify from features and the counts of the neighbours' labels, `depth` times.

    A classifier on features alone gives the first labels.
    """

    trainer = "procedure"

    def __init__(self, features: int, classes: int, depth: int) -> None:
        super().__init__()
        self.depth = depth

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        seen = graph.x[graph.train]
        # One penalty serves features and counts, so a typical non-zero feature is brought to 1.
        x = graph.x / (seen.square().sum() / seen.count_nonzero()).sqrt().nan_to_num(1)
        logits, relational = logistic_regression(x, graph)(x), None
        for _ in range(self.depth):
            labels = with_known_labels(F.one_hot(logits.argmax(1), graph.num_classes).to(x), graph)
            both = torch.cat([x, graph.links.multiply(labels)], 1)
            relational = relational or logistic_regression(both, graph)
            logits = relational(both)
        return Fit(logits, 0)

    def cost(self, shape: Shape, trial: Trial) -> Cost:
        cells = shape.nodes * shape.features
        return Cost(0.3 + (trial.depth * cells + 100 * shape.train * shape.features) * 3e-9, 12 * cells)
