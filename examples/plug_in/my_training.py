"""Defines a loss, a penalty and a training procedure of your own. docs/guides/training.md shows how to run them."""

import torch
import torch.nn.functional as F

from pairnorm_exp.train.interface import Fit, Procedure


def focal(logits: torch.Tensor, labels: torch.Tensor, gamma: float = 2.0) -> torch.Tensor:
    losses = F.cross_entropy(logits, labels, reduction="none")
    return ((1 - (-losses).exp()) ** gamma * losses).mean()


def small_outputs(layers: list[torch.Tensor], weight: float = 0.01) -> torch.Tensor:
    return weight * torch.stack([h.square().mean() for h in layers]).mean()


class NearestCentroid(Procedure):
    def __init__(self, features: int, classes: int, depth: int) -> None:
        super().__init__()
        self.depth = depth

    def fit(self, graph, settings, select_by) -> Fit:
        members = F.one_hot(graph.y[graph.train], graph.num_classes).float()
        state = {"centroids": F.normalize(members.T @ self.smoothed(graph)[graph.train])}
        return Fit(self.predict(state, graph), best_epoch=0, state=state)

    def predict(self, state, graph) -> torch.Tensor:
        return 10 * self.smoothed(graph) @ state["centroids"].T

    def smoothed(self, graph) -> torch.Tensor:
        h = graph.x
        for _ in range(self.depth):
            h = graph.propagate(h)
        return F.normalize(h)
