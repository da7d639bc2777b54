"""Defines a metric, a split, a missing pattern and a filling of your own. See docs/guides/evaluation.md."""

import torch


def kappa(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    predicted = logits.argmax(1)
    classes = logits.shape[1]
    agreement = (predicted == labels).float().mean()
    by_chance = (predicted.bincount(minlength=classes) * labels.bincount(minlength=classes)).sum() / len(labels) ** 2
    return (agreement - by_chance) / (1 - by_chance)


def by_degree(graph) -> tuple[torch.Tensor, ...]:
    best_linked_first = graph.degree.argsort(descending=True, stable=True)
    return best_linked_first.tensor_split([graph.num_nodes // 5, 2 * graph.num_nodes // 5])


def hubs(graph, rate: float, rng) -> torch.Tensor:
    hidden = torch.zeros(graph.num_nodes, dtype=torch.bool)
    hidden[graph.degree.argsort(descending=True, stable=True)[: int(rate * graph.num_nodes)]] = True
    return hidden


def one_step(graph, observed: torch.Tensor) -> torch.Tensor:
    return torch.where(observed, graph.x, graph.propagate(graph.x))
