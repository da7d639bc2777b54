"""A residual GNN that reads labels: each epoch shows it most train labels, and asks for the others."""

import copy
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...data import Graph
from ...errors import ConfigError
from ...kernels.pointwise import RELU
from ...kernels.randomness import lend_global_generator, thread_generator
from ...measures.scores import validation_score
from ...nn.functional import activate
from ...nn.models import check_depth
from ...plan.config import Training
from ...plan.trial import Trial
from ...plan.values import BelowOne, Flag, Size, Whole
from ..interface import Cost, Fit, NotFinite, Shape, State
from .neighbours import Neighbours, shown_labels, without_own_label
from .quantiles import NARROW, columns, fit_columns, fit_knots, ranks

_KEPT = _COMPONENTS = 64
_VALIDATE_EVERY = 10  # epochs


class _Layer(nn.Module):
    """h + W₃ · dropout(ReLU(W₁u + W₂ · aggregate(u))), with u = LayerNorm(h)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.own, self.mix = nn.LayerNorm(width), nn.Linear(width, width), nn.Linear(width, width)
        self.around = nn.Linear(width, width, bias=False)

    def forward(self, h: Tensor, aggregate: Callable[[Tensor], Tensor], p: float) -> Tensor:
        u = self.norm(h)
        return h + self.mix(activate(self.own(u) + self.around(aggregate(u)), None, RELU, p))


class _Network(nn.Module):
    def __init__(self, inputs: int, classes: int, depth: int, width: int, label_steps: int) -> None:
        super().__init__()
        reads = 1 + (label_steps and (label_steps - 1).bit_length() + 1)  # as many as `spread` returns, and the labels
        self.embed, self.read = nn.Linear(inputs, width), nn.Linear((classes + 1) * reads, width, bias=False)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(depth))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, classes))


class LabelGNN(nn.Module):
    """GraphSAGE with LayerNorm before each of `depth` layers, on ranks of the features, their gaps, and the degree.

    Training on masked labels follows Shi et al., 2021. A moving average of the weights is validated and kept.

    Args:
        hidden: the width; with many classes it grows to two units per class, up to 64.
        label_steps: it also reads the shown labels spread over 1, 2, 4 ... so many steps.
        symmetric: aggregate with D^-½ A D^-½, and not with the neighbours' mean.
        hide_features: the share of nodes whose features are hidden in each epoch.
        hide_labels: the share of train nodes that are asked for in each epoch.
    """

    trainer, threadsafe = "procedure", True

    def __init__(
        self,
        features: int,
        classes: int,
        depth: int,
        hidden: Size = 32,
        dropout: BelowOne = 0.2,
        label_steps: Whole = 8,
        symmetric: Flag = True,
        hide_features: BelowOne = 0.3,
        hide_labels: BelowOne = 0.2,
    ) -> None:
        super().__init__()
        check_depth(depth)
        if not hide_labels:
            raise ConfigError("model.hide_labels=0 leaves no label to ask for. Give a share above 0.")
        self.shape = classes, depth, max(hidden, min(64, 16 * -(-classes // 8))), label_steps
        self.dropout, self.label_steps, self.symmetric = dropout, label_steps, symmetric
        self.hide_features, self.hide_labels = hide_features, hide_labels

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        graph = graph.to("cpu")
        near, labels = Neighbours(graph), shown_labels(graph)
        state = fit_columns(graph, _KEPT, _COMPONENTS) | {"degrees": fit_knots(near.degree)}
        z = columns(state, graph)
        x, blank = _inputs(state, near, z), _inputs(state, near, z * torch.nan)
        network = self._network(x)
        average = copy.deepcopy(network).requires_grad_(False)
        optimizer = torch.optim.AdamW(
            network.parameters(), settings.lr, (0.9, 0.99), weight_decay=settings.weight_decay, fused=True
        )
        count, best, best_epoch = max(1, round(self.hide_labels * len(graph.train))), -torch.inf, 0
        for epoch in range(1, settings.epochs + 1):
            asked = graph.train[torch.randperm(len(graph.train), generator=thread_generator())[:count]]
            seen = x
            if self.hide_features:
                seen = torch.where(torch.rand(len(x), 1, generator=thread_generator()) < self.hide_features, blank, x)
            logits = self._logits(network, near, seen, labels.index_fill(0, asked, 0), self.dropout, asked)
            loss = F.cross_entropy(logits, graph.y[asked])
            if not loss.isfinite():
                raise NotFinite
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimizer.step()
            for slow, fast in zip(average.parameters(), network.parameters(), strict=True):
                slow.lerp_(fast.detach(), max(0.02, 5 / (epoch + 4)))
            if epoch % _VALIDATE_EVERY and epoch < settings.epochs:
                continue
            score = validation_score(
                select_by, self._logits(average, near, x, labels, 0, graph.val), graph.y[graph.val]
            )
            if score > best:
                best, best_epoch = float(score), epoch
                state |= copy.deepcopy(average.state_dict(prefix="network."))
            elif settings.patience and epoch - best_epoch >= settings.patience:
                break
        return Fit(self.predict(state, graph), best_epoch, state=state)

    def predict(self, state: State, graph: Graph) -> Tensor:
        near = Neighbours(graph)
        x = _inputs(state, near, columns(state, graph))
        network = self._network(x).requires_grad_(False)
        network.load_state_dict({name: state[f"network.{name}"] for name in network.state_dict()})
        return without_own_label(graph, lambda labels: self._logits(network, near, x, labels, 0, slice(None)))

    def _network(self, x: Tensor) -> _Network:
        with lend_global_generator():
            return _Network(x.shape[1], *self.shape)

    def _logits(
        self, network: _Network, near: Neighbours, x: Tensor, labels: Tensor, p: float, rows: Tensor | slice
    ) -> Tensor:
        reads = [labels, labels.sum(1, keepdim=True)]
        for mass in near.spread(labels, self.label_steps):
            total = mass.sum(1, keepdim=True)
            reads += [mass / (total + 1e-6), total]
        h = F.relu(network.embed(x) + network.read(torch.cat(reads, 1)))
        for layer in network.layers:
            h = layer(h, near.symmetric if self.symmetric else near.mean, p)
        return network.head(h[rows])

    def cost(self, shape: Shape, trial: Trial) -> Cost:
        classes, depth, width, steps = self.shape[0], trial.depth, *self.shape[2:]
        inputs, cells = min(2 * shape.features, _KEPT + _COMPONENTS) + 5 * classes, shape.nodes * shape.features
        per_layer = shape.nodes * width * (1e-8 + width * 2e-10) + shape.entries * width * 2e-10
        per_epoch = 2e-3 + depth * per_layer + shape.nodes * inputs * 1e-8 + steps * shape.entries * classes * 5e-10
        memory = 14 * cells + 4 * shape.nodes * (18 * inputs + width * (15 * depth + 6))
        return Cost(0.7 * trial.train.epochs * per_epoch + cells * 2e-7, memory)


def _inputs(state: State, near: Neighbours, z: Tensor) -> Tensor:
    gaps = z.isnan().float()
    gaps = gaps if z.shape[1] <= NARROW else gaps.mean(1, keepdim=True)
    return torch.cat([z.nan_to_num(0), gaps, ranks(near.degree, state["degrees"])], 1)
