"""Finds out whether a network, a norm or a filling lets a row see later rows, by trying it on two small graphs."""

from dataclasses import replace
from functools import lru_cache

import torch
from torch import Tensor, nn

from ..data import Graph
from ..data.context import Context, Relation
from ..data.dataset import Dataset
from ..data.prepare import RawGraph, scale_and_fill
from ..errors import Unsuited, one_line
from ..kernels.randomness import seeded
from ..plan.task import Repeat
from ..plan.trial import NO_IMPUTATION, NO_NORM, Trial
from .build import build_model
from .forward import logits_of

# These describe the two small graphs that a method is tried on.
_NODES = 24
_EARLY = 13  # so many nodes are the same in both. The last of them has the same time as the first that differs
_DEPTH = 3


def what_sees_later_rows(trial: Trial, dataset: Dataset, is_network: bool) -> str | None:
    """Returns the setting through which a change of the later nodes reaches the earlier ones, or None."""
    method = replace(trial.method, depth=min(trial.method.depth, _DEPTH))
    small = replace(trial, method=method, repeat=Repeat(seed=0, split_seed=0, fold=0), data="")
    return _culprit(small, dataset.features.shape[1], dataset.outputs, is_network)


@lru_cache(maxsize=256)
def _culprit(trial: Trial, features: int, outputs: int, is_network: bool) -> str | None:
    method = trial.method
    try:
        graphs = [scale_and_fill(_small_graph(features, outputs, future), trial.inputs) for future in (1, 2)]
        if method.impute != NO_IMPUTATION and _differ_early(*(graph.x for graph in graphs)):
            return f"impute={method.impute.name}"
        if not is_network or not _network_sees_later_rows(trial, graphs):
            return None
        if _network_sees_later_rows(replace(trial, method=replace(method, norm=NO_NORM, scale=None)), graphs):
            return f"model={method.model.name}"
    except Exception as error:  # a plug-in may raise anything
        raise Unsuited(
            f"{trial} failed on a graph of {_NODES} nodes ({one_line(error)})",
            fix="With dataset.time_column it has to run on any graph, so that it can be shown to see no later rows.",
        ) from error
    return f"norm={method.norm.name}"


def _network_sees_later_rows(trial: Trial, graphs: list[Graph]) -> bool:
    """Tries training mode too, since running statistics would carry the later rows into evaluation."""
    return any(_differ_early(*(_logits(trial, graph, training) for graph in graphs)) for training in (False, True))


@torch.no_grad()
def _logits(trial: Trial, graph: Graph, training: bool) -> Tensor:
    with seeded(0):
        model = build_model(trial, graph.num_features, graph.num_classes, graph)
        generator = torch.Generator().manual_seed(0)
        for weight in model.parameters():  # a weight that starts at zero would hide what lies behind it
            if not nn.parameter.is_lazy(weight):
                weight.add_(torch.randn(weight.shape, generator=generator), alpha=0.1)
        return logits_of(model.train(training), graph)


def _differ_early(first: Tensor, second: Tensor) -> bool:
    size = float(first[:_EARLY].abs().max())
    return not torch.allclose(first[:_EARLY], second[:_EARLY], rtol=0, atol=1e-4 * size)


def _small_graph(features: int, outputs: int, future: int) -> RawGraph:
    """Returns a graph whose later nodes' features and edges are drawn by `future`. Its sizes do not depend on that."""

    def drawn(width: int, seed: int) -> Tensor:
        early = torch.rand(_EARLY, width, generator=torch.Generator().manual_seed(seed))
        later = torch.rand(_NODES - _EARLY, width, generator=torch.Generator().manual_seed(seed + future))
        return torch.cat([early, later])

    x = 0.1 + drawn(features, seed=0)
    x[_EARLY:] *= future
    times = torch.arange(_NODES) // 2
    receivers = torch.arange(2, _NODES)
    senders = (drawn(1, seed=10)[2:, 0] * 2 * times[2:]).long()  # each node has one strictly earlier neighbour
    weights = torch.ones(len(receivers))
    graph = Graph(
        features=x,
        edge_index=torch.stack([senders, receivers]),
        edge_weight=weights,
        y=torch.zeros(_NODES, dtype=torch.long),
        train=torch.arange(_EARLY // 2),
        val=torch.arange(_EARLY // 2, _EARLY),
        num_classes=outputs,
        context=Context(
            relations=(Relation("edges", receivers.numpy(), senders.numpy(), weights.numpy()),),
            times=times.double().numpy(),
        ),
    )
    return RawGraph(graph, observed=(torch.arange(_NODES) % 3 != 1)[:, None])
