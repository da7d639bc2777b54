"""A residual GNN that reads labels. Each epoch shows it most of the train labels, and asks it for the others."""

import copy
import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...data import Graph
from ...errors import ConfigError
from ...kernels import progress
from ...kernels.pointwise import RELU
from ...kernels.randomness import lend_global_generator, thread_generator
from ...measures.scores import validation_score
from ...nn.functional import activate
from ...nn.models import check_depth
from ...plan.config import Training
from ...plan.task import Method
from ...plan.values import BelowOne, Flag, Size, Whole
from ..best_epoch import BestEpoch
from ..interface import Cost, Fit, NotFinite, Procedure, Shape, State
from .neighbours import Neighbours, reported_steps, shown_labels, without_own_label
from .quantiles import NARROW, fit_columns, fit_knots, ranked_columns, ranks

_KEPT_COLUMNS = 64
_COMPONENTS = 64
_VALIDATE_EVERY = 10  # epochs
_ALL_NODES = slice(None)


class _Layer(nn.Module):
    """Computes h + W₃ · dropout(ReLU(W₁u + W₂ · aggregate(u))), with u = LayerNorm(h)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.own = nn.Linear(width, width)
        self.mix = nn.Linear(width, width)
        self.around = nn.Linear(width, width, bias=False)

    def forward(self, h: Tensor, aggregate: Callable[[Tensor], Tensor], p: float) -> Tensor:
        u = self.norm(h)
        return h + self.mix(activate(self.own(u) + self.around(aggregate(u)), None, RELU, p))


class _Network(nn.Module):
    def __init__(self, inputs: int, classes: int, depth: int, width: int, label_steps: int, symmetric: bool) -> None:
        super().__init__()
        self.label_steps = label_steps
        self.symmetric = symmetric
        # It reads the shown labels and each of their spread forms, each beside its total.
        label_inputs = (max(classes, 2) + 1) * (1 + len(reported_steps(label_steps)))
        self.embed = nn.Linear(inputs, width)
        self.read = nn.Linear(label_inputs, width, bias=False)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(depth))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, classes))

    def forward(
        self, x: Tensor, labels: Tensor, near: Neighbours, nodes: Tensor | slice = _ALL_NODES, dropout: float = 0
    ) -> Tensor:
        """Returns the outputs of `nodes`. labels: (nodes, classes), with zeros where none is shown."""
        label_inputs = [labels, labels.sum(1, keepdim=True)]
        for mass in near.spread(labels, self.label_steps):
            total = mass.sum(1, keepdim=True)
            label_inputs += [mass / (total + 1e-6), total]
        h = F.relu(self.embed(x) + self.read(torch.cat(label_inputs, 1)))
        for layer in self.layers:
            h = layer(h, near.symmetric if self.symmetric else near.mean, dropout)
        return self.head(h[nodes])


class LabelGNN(Procedure):
    """GraphSAGE with LayerNorm before each of `depth` layers, on the features' ranks, their gaps, and the degree.

    Training on masked labels follows Shi et al., 2021. A moving average of the weights is validated and kept.

    Args:
        hidden: the width. With many classes it grows to two units for each class, up to 64.
        label_steps: it also reads the shown labels spread over 1, 2, 4 ... up to so many steps.
        symmetric: aggregate with D^-½ A D^-½, and not with the neighbours' mean.
        hide_features: the share of nodes whose features are hidden in each epoch.
        hide_labels: the share of train nodes that are asked for in each epoch.
    """

    threadsafe = cpu_only = predicts_numbers = True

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
        self.classes = classes
        self.depth = depth
        self.width = max(hidden, min(64, 16 * math.ceil(classes / 8)))
        self.dropout = dropout
        self.label_steps = label_steps
        self.symmetric = symmetric
        self.hide_features = hide_features
        self.hide_labels = hide_labels

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        target = graph.target
        near = Neighbours(graph)
        labels = shown_labels(graph)
        state = fit_columns(graph, _KEPT_COLUMNS, _COMPONENTS) | {"degrees": fit_knots(near.degree)}
        columns = ranked_columns(state, graph)
        x = _inputs(state, near, columns)
        x_without_features = _inputs(state, near, columns * torch.nan)

        network = self._network(x.shape[1])
        average = copy.deepcopy(network).requires_grad_(False)
        optimizer = torch.optim.AdamW(
            network.parameters(), lr=settings.lr, betas=(0.9, 0.99), weight_decay=settings.weight_decay, fused=True
        )
        number_asked = max(1, round(self.hide_labels * len(graph.train)))
        best = BestEpoch[State](settings.patience, keep_last=graph.is_refit)
        for epoch in range(1, settings.epochs + 1):
            asked = graph.train[torch.randperm(len(graph.train), generator=thread_generator())[:number_asked]]
            shown_x = x
            if self.hide_features:
                is_hidden = torch.rand(len(x), 1, generator=thread_generator()) < self.hide_features
                shown_x = torch.where(is_hidden, x_without_features, x)
            outputs = network(shown_x, labels.index_fill(0, asked, 0), near, nodes=asked, dropout=self.dropout)
            loss = target.loss(target.logits(outputs), graph.y[asked])
            if not loss.isfinite():
                raise NotFinite
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimizer.step()
            for averaged, present in zip(average.parameters(), network.parameters(), strict=True):
                averaged.lerp_(present.detach(), max(0.02, 5 / (epoch + 4)))

            progress.report_epoch(epoch, settings.epochs)
            if epoch % _VALIDATE_EVERY == 0 or epoch == settings.epochs:
                val_logits = target.logits(average(x, labels, near, nodes=graph.val))
                score = validation_score(select_by, val_logits, graph.y[graph.val])
                best.offer(epoch, float(score), keep=lambda: copy.deepcopy(average.state_dict(prefix="network.")))
                if best.is_over:
                    break
        if best.has_diverged:
            raise NotFinite
        state |= best.kept
        return Fit(self.predict(state, graph), best.epoch, state=state)

    def predict(self, state: State, graph: Graph) -> Tensor:
        near = Neighbours(graph)
        x = _inputs(state, near, ranked_columns(state, graph))
        network = self._network(x.shape[1]).requires_grad_(False)
        network.load_state_dict({name: state[f"network.{name}"] for name in network.state_dict()})
        return graph.target.logits(without_own_label(graph, lambda labels: network(x, labels, near)))

    def _network(self, inputs: int) -> _Network:
        with lend_global_generator():
            return _Network(
                inputs=inputs,
                classes=self.classes,
                depth=self.depth,
                width=self.width,
                label_steps=self.label_steps,
                symmetric=self.symmetric,
            )

    def cost(self, shape: Shape, method: Method) -> Cost:
        inputs = min(2 * shape.features, _KEPT_COLUMNS + _COMPONENTS) + 5 * shape.classes
        per_layer = shape.nodes * self.width * (1e-8 + self.width * 2e-10) + shape.entries * self.width * 2e-10
        spreading = self.label_steps * shape.entries * shape.classes * 5e-10
        per_epoch = 2e-3 + method.depth * per_layer + shape.nodes * inputs * 1e-8 + spreading
        values_per_node = 18 * inputs + self.width * (15 * method.depth + 6)
        return Cost(
            core_seconds=0.7 * method.train.epochs * per_epoch + shape.cells * 2e-7,
            memory=14 * shape.cells + 4 * shape.nodes * values_per_node,
        )


def _inputs(state: State, near: Neighbours, columns: Tensor) -> Tensor:
    """Joins the ranked columns, their gaps and the rank of the degree. A wide table has one share of gaps."""
    gaps = columns.isnan().float()
    if columns.shape[1] > NARROW:
        gaps = gaps.mean(1, keepdim=True)
    return torch.cat([columns.nan_to_num(0), gaps, ranks(near.degree, state["degrees"])], 1)
