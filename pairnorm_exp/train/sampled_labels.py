"""Draws the labelled nodes that a method learns from under `train.sample_nodes`."""

from dataclasses import replace

import torch
from torch import Tensor

from ..data import Graph
from ..data.target import are_numbers
from ..kernels.randomness import thread_generator


def sample_of(nodes: Tensor, y: Tensor, count: int | None) -> Tensor:
    """Returns so many random nodes, in their old order. If there are no more than that, nothing is drawn.

    Each class keeps its share of the nodes, and a rare one keeps at least one node. y: (all nodes,) labels.
    """
    if count is None or len(nodes) <= count:
        return nodes
    places = torch.randperm(len(nodes), generator=thread_generator()).to(nodes.device)
    if not are_numbers(y):
        labels, by_class = y[nodes[places]].sort(stable=True)
        rank_in_class = torch.arange(len(labels), device=nodes.device) - torch.searchsorted(labels, labels)
        share_of_class = rank_in_class.double() / labels.bincount()[labels]
        places = places[by_class][share_of_class.argsort(stable=True)]
    return nodes[places[:count].sort().values]


def with_sampled_labels(graph: Graph, count: int | None) -> Graph:
    """Returns the graph with at most so many train nodes, and as many validation nodes."""
    if count is None:
        return graph
    return replace(graph, train=sample_of(graph.train, graph.y, count), val=sample_of(graph.val, graph.y, count))
