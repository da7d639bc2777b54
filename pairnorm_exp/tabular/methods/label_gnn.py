"""A residual GNN that reads labels. Each epoch shows it most of the train labels, and asks it for the others."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...data import Graph
from ...errors import ConfigError
from ...kernels.randomness import lend_global_generator, thread_generator
from ...kernels.recipe import RELU
from ...kernels.sparse import Sparse
from ...nn.functional import activate
from ...nn.models import check_depth
from ...plan.config import Training
from ...plan.costs import Footprint, Shape, batches_per_epoch
from ...plan.values import BelowOne, Flag, Size, Whole
from ...train.interface import Extras, Fit, Procedure, State
from ...train.loop import train_network
from ...train.methods.neighbours import FEWER_FOLDS, Neighbours, reported_steps, shown_labels, spread, without_own_label
from ...train.sampling import Draw, SubgraphSampler, WithStandIns
from ...train.trainable import LOOP_OPTIONS, Evaluation, Trainable
from .quantiles import NARROW, fit_columns, fit_knots, ranked_columns, ranks

_KEPT_COLUMNS = 64
_COMPONENTS = 64
_VALIDATE_EVERY = 10  # epochs. With batches, every epoch is validated
_LEAST_SHARE_IN_AVERAGE = 0.02  # the least weight that one epoch's steps have in the moving average
_SAMPLER_BYTES = 16  # for each edge: scipy's form of A. These batches need no Â
_ALL_NODES = slice(None)

_Aggregate = Callable[[Tensor], Tensor]  # takes one step along the edges


class _Batch(NamedTuple):
    """The part of the graph that one step is taken on."""

    x: Tensor
    of_labels: Tensor
    aggregate: _Aggregate
    asked: Tensor  # the rows of the nodes whose labels are hidden, and are to be predicted
    labels: Tensor  # of those nodes


class _Layer(nn.Module):
    """Computes h + W₃ · dropout(ReLU(W₁u + W₂ · aggregate(u))), with u = LayerNorm(h)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.own = nn.Linear(width, width)
        self.mix = nn.Linear(width, width)
        self.around = nn.Linear(width, width, bias=False)

    def forward(self, h: Tensor, aggregate: _Aggregate, p: float) -> Tensor:
        u = self.norm(h)
        return h + self.mix(activate(self.own(u) + self.around(aggregate(u)), None, RELU, p))


class _Network(nn.Module):
    def __init__(self, inputs: int, classes: int, depth: int, width: int, label_steps: int) -> None:
        super().__init__()
        # It reads the shown labels and each of their spread forms, each beside its total.
        label_inputs = (max(classes, 2) + 1) * (1 + len(reported_steps(label_steps)))
        self.embed = nn.Linear(inputs, width)
        self.read = nn.Linear(label_inputs, width, bias=False)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(depth))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, classes))

    def forward(
        self, x: Tensor, of_labels: Tensor, aggregate: _Aggregate, nodes: Tensor | slice, dropout: float = 0
    ) -> Tensor:
        """Returns the outputs of `nodes`. x and `of_labels` are what `_inputs` and `label_inputs` return."""
        h = F.relu(self.embed(x) + self.read(of_labels))
        for layer in self.layers:
            h = layer(h, aggregate, dropout)
        return self.head(h[nodes])


class LabelGNN(Procedure):
    """GraphSAGE with LayerNorm before each of `depth` layers, on the features' ranks, their gaps, and the degree.

    Training on masked labels follows Shi et al., 2021. A moving average of the weights is validated and kept. With
    `train.batch_nodes`, the shown labels are still spread over the whole graph, once in each epoch.

    Args:
        hidden: the width. None stands for two units for each class, in steps of 16 and up to 64.
        least_hidden: the least width that None stands for.
        label_steps: it also reads the shown labels spread over 1, 2, 4 ... up to so many steps.
        symmetric: aggregate with D^-½ A D^-½, and not with the neighbours' mean.
        hide_features: the share of nodes whose features are hidden in each epoch.
        hide_labels: the share of train nodes that are asked for in each epoch.
    """

    threadsafe = cpu_only = predicts_numbers = True
    takes_options = (*LOOP_OPTIONS, "batch_nodes")

    def __init__(
        self,
        features: int,
        classes: int,
        depth: int,
        hidden: Size | None = None,
        dropout: BelowOne = 0.2,
        label_steps: Whole = 8,
        symmetric: Flag = True,
        hide_features: BelowOne = 0.3,
        hide_labels: BelowOne = 0.2,
        least_hidden: Size = 32,
    ) -> None:
        super().__init__()
        check_depth(depth)
        if not hide_labels:
            raise ConfigError("model.hide_labels=0 leaves no label to ask for. Give a share above 0.")
        self.classes = classes
        self.depth = depth
        self.width = hidden or max(least_hidden, min(64, 16 * math.ceil(classes / 8)))
        self.dropout = dropout
        self.label_steps = label_steps
        self.symmetric = symmetric
        self.hide_features = hide_features
        self.hide_labels = hide_labels

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        state = fit_columns(graph, _KEPT_COLUMNS, _COMPONENTS) | {"degrees": fit_knots(graph.degree[:, None])}
        trainable = _OnMaskedLabels(self, state, graph, settings)
        fit = train_network(trainable, select_by, Extras(state=True))
        assert fit.state is not None
        state |= {f"network.{name}": weight for name, weight in fit.state.items()}
        if trainable.sampler:
            state["folds"] = torch.tensor(FEWER_FOLDS)
        del trainable
        parameters = sum(weight.numel() for weight in fit.state.values())
        return replace(fit, logits=self.predict(state, graph), state=state, parameters=parameters)

    def predict(self, state: State, graph: Graph) -> Tensor:
        near = Neighbours(graph)
        x = _inputs(state, near, ranked_columns(state, graph))
        width = len(state["network.embed.bias"])  # the first version could be wider than `hidden`
        network = self.new_network(x.shape[1], width).requires_grad_(False)
        network.load_state_dict({name: state[f"network.{name}"] for name in network.state_dict()})

        def outputs_from(labels: Tensor) -> Tensor:
            return network(x, self.label_inputs(labels, near), self.aggregate(near), _ALL_NODES)

        return graph.target.logits(without_own_label(state, graph, outputs_from))

    def aggregate(self, near: Neighbours) -> _Aggregate:
        return near.symmetric if self.symmetric else near.mean

    def label_inputs(self, labels: Tensor, near: Neighbours) -> Tensor:
        """Joins the shown labels and their spread forms. labels: (nodes, classes), with zeros where none is shown."""
        parts = [labels, labels.sum(1, keepdim=True)]
        for mass in spread(labels, near.symmetric, self.label_steps):
            total = mass.sum(1, keepdim=True)
            parts += [mass / (total + 1e-6), total]
        return torch.cat(parts, 1)

    def new_network(self, inputs: int, width: int) -> _Network:
        with lend_global_generator():
            return _Network(
                inputs=inputs, classes=self.classes, depth=self.depth, width=width, label_steps=self.label_steps
            )

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        inputs = min(2 * shape.features, _KEPT_COLUMNS + _COMPONENTS) + 5 * shape.classes
        # The ranks of all the features are freed before training. A step makes further copies of its own inputs.
        columns = max(3.5 * shape.features, 3 * inputs)
        return Footprint(self.width, tensors=10 + 6 * inputs / (depth * self.width), columns=columns)


class _OnMaskedLabels(Trainable[_Batch]):
    """The network with its inputs. Each epoch hides some of the train labels from it, and asks for just those."""

    clip_norm = 1.0
    is_averaged = True

    def __init__(self, method: LabelGNN, state: State, graph: Graph, settings: Training) -> None:
        self.method = method
        self.near = Neighbours(graph)
        self.aggregate = method.aggregate(self.near)
        self.labels = shown_labels(graph)
        self.of_all_labels = method.label_inputs(self.labels, self.near)
        columns = ranked_columns(state, graph)
        self.x = _inputs(state, self.near, columns)
        self.x_without_features = _inputs(state, self.near, columns * torch.nan)
        super().__init__(method.new_network(self.x.shape[1], method.width), graph, settings)

        self.optimizer = partial(torch.optim.AdamW, betas=(0.9, 0.99))
        steps_per_epoch = _batches_per_epoch(graph.num_nodes, settings)
        self.least_share = _LEAST_SHARE_IN_AVERAGE / steps_per_epoch
        self.sampler = None
        if settings.batch_nodes and steps_per_epoch > 1:
            self.sampler = SubgraphSampler(graph, settings.batch_nodes, hops=method.depth)
        else:
            self.validate_every = _VALIDATE_EVERY

    def batches(self) -> Iterator[_Batch]:
        train, y = self.graph.train, self.graph.y
        number_asked = max(1, round(self.method.hide_labels * len(train)))
        asked = train[torch.randperm(len(train), generator=thread_generator())[:number_asked]]
        of_labels = self.method.label_inputs(self.labels.index_fill(0, asked, 0), self.near)
        if self.sampler is None:
            yield _Batch(self._with_some_hidden(_ALL_NODES), of_labels, self.aggregate, asked, y[asked])
            return
        whole_row_sums = self.aggregate(torch.ones_like(self.near.degree))[:, 0]
        self.sampler.take_roots_from(asked)
        for draw in self.sampler.draws_of_epoch():
            nodes = torch.from_numpy(draw.nodes).long()
            roots = torch.from_numpy(draw.roots)
            aggregate = self._aggregate_within(draw, nodes, whole_row_sums)
            yield _Batch(self._with_some_hidden(nodes), of_labels[nodes], aggregate, roots, y[nodes][roots])

    def objective(self, batch: _Batch) -> Tensor:
        outputs = self.network(batch.x, batch.of_labels, batch.aggregate, batch.asked, self.method.dropout)
        return self.loss(self.graph.target.logits(outputs), batch.labels)

    def evaluate(self, extras: Extras) -> Evaluation:
        logits = self.graph.target.logits(self.network(self.x, self.of_all_labels, self.aggregate, self.graph.val))
        return Evaluation(val_logits=logits, logits=logits)

    def _with_some_hidden(self, nodes: Tensor | slice) -> Tensor:
        """Returns these nodes' inputs, some of them as if the node had no features."""
        x = self.x[nodes]
        if not self.method.hide_features:
            return x
        is_hidden = torch.rand(len(x), 1, generator=thread_generator()) < self.method.hide_features
        return torch.where(is_hidden, self.x_without_features[nodes], x)

    def _aggregate_within(self, draw: Draw, nodes: Tensor, whole_row_sums: Tensor) -> _Aggregate:
        """As in a `Subgraph`, the edges keep the whole graph's weights, and the mean row stands in for absent nodes."""
        rows = torch.from_numpy(draw.links.row).long()
        columns = torch.from_numpy(draw.links.col).long()
        weights = torch.from_numpy(draw.links.data)
        if self.method.symmetric:
            inverse_root_degree = self.near.inverse_root_degree[nodes, 0]
            weights = weights * inverse_root_degree[rows] * inverse_root_degree[columns]
        else:
            weights = weights * self.near.inverse_degree[nodes, 0][rows]
        present = Sparse(rows, columns, weights, shape=(len(nodes), len(nodes)))
        absent_weight = whole_row_sums[nodes] - present.row_sums()
        return WithStandIns(present, absent_weight, stand_in=lambda x: x.mean(0)).multiply


def _batches_per_epoch(nodes: int, settings: Training) -> int:
    return batches_per_epoch(nodes, settings.batch_nodes or nodes)


def _inputs(state: State, near: Neighbours, columns: Tensor) -> Tensor:
    """Joins the ranked columns, their gaps and the rank of the degree. A wide table has one share of gaps."""
    gaps = columns.isnan().float()
    if columns.shape[1] > NARROW:
        gaps = gaps.mean(1, keepdim=True)
    return torch.cat([columns.nan_to_num(0), gaps, ranks(near.degree, state["degrees"])], 1)
