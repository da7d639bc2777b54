"""SGC, GCN and GAT as in the PairNorm authors' code, and an MLP.

A model is built as `Model(features, classes, depth=, norm=, ...)`, where `norm(width)` makes one
layer's norm, and called as `model(x, graph)`. Its `head` is the output layer, whose input is the
representation that `measure=true` measures.

A class opts in with attributes, which subclasses do not inherit (see `declared`):

- `sparse_input`: x may be the graph's `Sparse` features, so that no dense matrix is made.
- `by_kernels`: `train.passes` equals it.
- `threadsafe`: once built, it draws random numbers through `kernels.randomness` only, so trials may run side by side.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn

from ..data import Graph
from ..data.matrix import Matrix, dense
from ..errors import ConfigError
from ..kernels.pointwise import ELU, RELU
from ..kernels.randomness import thread_generator
from ..plan.values import BelowOne, Flag, Share, Size, Whole
from .foreign import Convolutions, with_attention
from .functional import Features, activate, activate_later, dropout, input_dropout
from .layers import Dense, GraphAttention, GraphConv, LinearResidual
from .norms import NoNorm, declared

NormFactory = Callable[[int], nn.Module]


def no_norm(width: int) -> nn.Module:
    return NoNorm()


def check_depth(depth: int) -> None:
    if depth < 1:
        raise ConfigError(f"depth={depth} leaves this model without a layer. Use a depth of 1 or more.")


class SGC(nn.Module):
    """norm(X), then `depth` times [propagate, norm]; dropout; one linear layer (Wu et al., 2019).

    With `norm_on="logits"`: dropout; one linear layer; then `depth` times [propagate, norm].
    """

    threadsafe = True

    def __init__(
        self,
        features: int,
        classes: int,
        depth: int,
        norm: NormFactory = no_norm,
        dropout: BelowOne = 0.6,
        norm_on: Literal["features", "logits"] = "features",
    ) -> None:
        super().__init__()
        self.dropout, self.on_logits = dropout, norm_on == "logits"
        if self.on_logits:
            self.first = Dense(features, classes)
            self.norms = nn.ModuleList(norm(classes) for _ in range(depth))
        else:
            self.head = nn.Linear(features, classes)
            self.norms = nn.ModuleList(norm(features) for _ in range(depth + 1))

    @property
    def trainer(self) -> str:
        return "propagated" if not self.on_logits and declared(self.norms[0], "stateless") else "layered"

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        p = self.dropout * self.training
        x = self.first(input_dropout(x, graph, p)) if self.on_logits else x
        for step, norm in enumerate(self.norms):
            x = norm(graph.propagate(x) if step or self.on_logits else x)
        return x if self.on_logits else self.head(dropout(x, p))


class Stack(nn.Module):
    """depth − 1 times [dropout, layer, norm, activation], then dropout and an output layer.

    Args:
        residual: every so many hidden layers, add the output of the last such layer. 0 for none.
        jumping_knowledge: `cat`, `max` or `lstm` over all hidden layers feeds the output layer (Xu et al., 2018).
        drop_edge: the share of edges removed in each training epoch (Rong et al., 2020).
        initial_residual: the share of the first hidden layer's output in each later one's (Chen et al., 2020).
        linear_residual: every layer, the first and the last too, adds a linear map of its input.
        conv: another convolution in place of the model's own.
        input_dropout: for the features, if it is not to be `dropout`.
    """

    activation = RELU
    needs_tensors = False  # else a layer needs no more of its input than `x @ weight`

    def __init__(
        self,
        features: int,
        classes: int,
        depth: int,
        norm: NormFactory = no_norm,
        hidden: Size = 64,
        dropout: BelowOne = 0.6,
        residual: Whole = 0,
        jumping_knowledge: Literal["cat", "max", "lstm"] | None = None,
        drop_edge: BelowOne = 0.0,
        initial_residual: Share = 0.0,
        linear_residual: Flag = False,
        conv: Any = None,
        input_dropout: BelowOne | None = None,
    ) -> None:
        super().__init__()
        check_depth(depth)
        self.dropout, self.residual, self.drop_edge = dropout, residual, drop_edge
        self.input_dropout = dropout if input_dropout is None else input_dropout
        self.initial_residual, self.needs_tensors = initial_residual, self.needs_tensors or conv is not None
        if conv and drop_edge and conv.keywords.get("cached"):
            raise ConfigError("model.conv.cached=true would keep the first epoch's edges. Leave it out, or drop_edge.")
        plain = partial(Convolutions(conv).layer, hidden=hidden) if conv else self.layer

        def layer(width_in: int, width_out: int, last: bool) -> nn.Module:
            made = plain(width_in, width_out, last=last)
            return LinearResidual(made, width_in, width_out) if linear_residual else made

        widths = [features] + [hidden] * (depth - 1)
        self.layers = nn.ModuleList(layer(width, hidden, last=False) for width in widths[:-1])
        self.norms = nn.ModuleList(norm(hidden) for _ in self.layers)
        self.jump = None
        if jumping_knowledge and depth > 1:
            from torch_geometric.nn import JumpingKnowledge

            self.jump = JumpingKnowledge(jumping_knowledge, hidden, depth - 1)
            widths[-1] *= depth - 1 if jumping_knowledge == "cat" else 1
        self.head = layer(widths[-1], classes, last=True)

    def layer(self, width_in: int, width_out: int, last: bool) -> nn.Module:
        raise NotImplementedError

    def enter(self, x: Matrix, graph: Graph, p: float) -> Features:
        if self.needs_tensors:
            return dropout(graph.x if graph.has_features(x) else dense(x), p)
        return input_dropout(x, graph, p)

    def forward(self, x: Matrix, graph: Graph) -> Tensor:
        p = self.dropout * self.training
        h = self.enter(x, graph, self.input_dropout * self.training)
        if self.training and self.drop_edge:
            graph = _without_some_edges(graph, self.drop_edge)
        outputs: list[Tensor] = []
        skipped: Tensor | None = None
        for i, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            z, skips = layer(h, graph), self.residual and i % self.residual == 0
            if skips or self.jump is not None or self.initial_residual:
                z = activate(z, norm, self.activation, 0)
                if not i:
                    initial = z
                elif self.initial_residual:
                    z = z.lerp(initial, self.initial_residual)
                if skips:
                    z = skipped = z if skipped is None else z + skipped
                if self.jump is not None:
                    outputs.append(z)
                h = dropout(z, p)
            elif i + 1 < len(self.layers) and not self.needs_tensors:
                h = activate_later(z, norm, self.activation, p)
            else:
                h = activate(z, norm, self.activation, p)
        return self.head(h if self.jump is None else dropout(self.jump(outputs), p), graph)


def _without_some_edges(graph: Graph, p: float) -> Graph:
    """As torch_geometric's `dropout_edge` with `force_undirected`."""
    ends = graph.edge_index
    drawn = torch.rand(ends.shape[1], device=graph.device, generator=thread_generator()) >= p
    kept = (drawn & (ends[0] < ends[1])).nonzero()[:, 0]
    edge_index, kept = torch.cat([ends[:, kept], ends[:, kept].flip(0)], 1), kept.repeat(2)
    order = (edge_index[0] * graph.num_nodes + edge_index[1]).argsort()
    return replace(graph, edge_index=edge_index[:, order], edge_weight=graph.edge_weight[kept[order]])


class GCN(Stack):
    sparse_input = threadsafe = by_kernels = True

    def layer(self, width_in: int, width_out: int, last: bool) -> nn.Module:
        return GraphConv(width_in, width_out)


class MLP(Stack):
    sparse_input = threadsafe = True

    def layer(self, width_in: int, width_out: int, last: bool) -> nn.Module:
        return Dense(width_in, width_out)


class GAT(Stack):
    """Hidden layers have `heads` heads and ELU; the output layer has one head."""

    activation = ELU
    sparse_input = threadsafe = by_kernels = True

    def __init__(self, *args: Any, heads: Size = 1, attention_dropout: BelowOne = 0.6, **kwargs: Any) -> None:
        self.heads, self.attention_dropout = heads, attention_dropout
        if conv := kwargs.get("conv"):
            kwargs["conv"] = with_attention(conv, heads, attention_dropout)
        super().__init__(*args, **kwargs)

    def layer(self, width_in: int, width_out: int, last: bool) -> nn.Module:
        return GraphAttention(width_in, width_out, 1 if last else self.heads, self.attention_dropout)
