"""The linear classifier that the classic baselines end in."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...data import Graph


class Linear(NamedTuple):
    """A fitted linear classifier. Calling it gives the logits."""

    weight: Tensor
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        return features @ self.weight + self.bias


def logistic_regression(x: Tensor, graph: Graph) -> Linear:
    """Minimizes Σ cross-entropy + ½‖W‖² on the train nodes (C = 1)."""
    rows = x[graph.train].detach()
    labels = graph.y[graph.train]
    weight = rows.new_zeros(x.shape[1], graph.num_classes, requires_grad=True)
    bias = rows.new_zeros(graph.num_classes, requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=150, history_size=10, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        loss = F.cross_entropy(rows @ weight + bias, labels) + weight.square().sum() / (2 * len(labels))
        loss.backward()
        return loss

    optimizer.step(objective)
    return Linear(weight.detach(), bias.detach())
