"""GCN and GAT as in the PairNorm authors' code, and an MLP.

A model is built as `Model(features, classes, depth=, norm=, ...)`, where `norm(width)` makes one layer's norm. It is
called as `model(x, graph)`. Its `head` is the output layer, whose input is the representation that `measure=true`
measures. `train/capabilities.py` explains the attributes `sparse_input` and `threadsafe`.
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
from ..kernels.randomness import thread_generator
from ..kernels.recipe import ELU, RELU
from ..plan.costs import Footprint, Shape
from ..plan.values import BelowOne, Flag, Share, Size, Whole
from .attention import GraphAttention
from .functional import Features, activate, activate_later, dropout, input_dropout
from .layers import Dense, GraphConv, LinearResidual
from .norms import NormFactory, no_norm


def check_depth(depth: int) -> None:
    """Refuses a depth of 0, for the models that need a layer."""
    if depth < 1:
        raise ConfigError(f"depth={depth} leaves this model without a layer. Use a depth of 1 or more.")


class Stack(nn.Module):
    """Computes depth − 1 times [dropout, layer, norm, activation], then dropout and an output layer.

    Args:
        residual: every so many hidden layers, add the output of the last such layer. 0 adds none.
        jumping_knowledge: `cat`, `max` or `lstm` over all hidden layers feeds the output layer (Xu et al., 2018).
        drop_edge: the share of edges that is removed in each training epoch (Rong et al., 2020).
        initial_residual: the share of the first hidden layer's output in each later one's (Chen et al., 2020).
        linear_residual: every layer, the first and the last too, adds a linear map of its input.
        conv: another convolution in place of the model's own.
        input_dropout: the dropout of the features, if it is not to be `dropout`.
    """

    activation = RELU
    has_linear_head = False  # if so, all `depth` layers are hidden ones, and a linear map gives the logits
    needs_tensors = False  # without this, a layer needs no more of its input than `x @ weight`
    kept_tensors = 2.0  # of the shape (nodes, hidden), which autograd keeps for each layer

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
        if conv and drop_edge and conv.keywords.get("cached"):
            raise ConfigError("model.conv.cached=true would keep the first epoch's edges. Leave it out, or drop_edge.")
        self.hidden = hidden
        self.dropout = dropout
        self.input_dropout = dropout if input_dropout is None else input_dropout
        self.residual = residual
        self.initial_residual = initial_residual
        self.linear_residual = linear_residual
        self.jumping_knowledge = jumping_knowledge
        self.drop_edge = drop_edge
        self.has_foreign_conv = conv is not None
        self.needs_tensors = self.needs_tensors or self.has_foreign_conv
        make_convolution: Callable[..., nn.Module] = self.layer
        if conv:
            from .foreign import Convolutions

            make_convolution = partial(Convolutions(conv).layer, hidden=hidden)

        def make_layer(width_in: int, width_out: int, last: bool) -> nn.Module:
            convolution = make_convolution(width_in, width_out, last=last)
            return LinearResidual(convolution, width_in, width_out) if linear_residual else convolution

        hidden_layers = depth if self.has_linear_head else depth - 1
        *input_widths, head_width = [features] + [hidden] * hidden_layers
        self.layers = nn.ModuleList(make_layer(width, hidden, last=False) for width in input_widths)
        self.norms = nn.ModuleList(norm(hidden) for _ in self.layers)
        self.jump = None
        if jumping_knowledge and hidden_layers:
            from torch_geometric.nn import JumpingKnowledge

            self.jump = JumpingKnowledge(jumping_knowledge, hidden, hidden_layers)
            if jumping_knowledge == "cat":
                head_width = hidden * hidden_layers
        self.head = Dense(head_width, classes) if self.has_linear_head else make_layer(head_width, classes, last=True)

    def layer(self, width_in: int, width_out: int, last: bool) -> nn.Module:
        """Makes one convolution. `last` says whether it is the output layer."""
        raise NotImplementedError

    def forward(self, x: Matrix, graph: Graph, layer_outputs: list[Tensor] | None = None) -> Tensor:
        """Returns the logits. If a list is given, each layer's output is added to it, as it is before dropout."""
        p = self.dropout if self.training else 0.0
        h = self._drop_input(x, graph)
        if self.training and self.drop_edge:
            graph = _without_some_edges(graph, self.drop_edge)
        keeps_outputs = self.jump is not None or layer_outputs is not None
        outputs: list[Tensor] = []
        skipped: Tensor | None = None  # the output of the last layer with a residual connection
        for number, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            z = layer(h, graph)
            has_residual = self.residual > 0 and number % self.residual == 0
            if not (has_residual or self.initial_residual or keeps_outputs):
                # Nothing comes between the activation and dropout, so they are one step.
                can_defer = number + 1 < len(self.layers) and not self.needs_tensors
                h = (activate_later if can_defer else activate)(z, norm, self.activation, p)
                continue
            z = activate(z, norm, self.activation, 0)
            if number == 0:
                initial = z
            elif self.initial_residual:
                z = z.lerp(initial, self.initial_residual)
            if has_residual:
                if skipped is not None:
                    z = z + skipped
                skipped = z
            if keeps_outputs:
                outputs.append(z)
            h = dropout(z, p)
        if self.jump is not None:
            h = dropout(self.jump(outputs), p)
        logits = self.head(h) if self.has_linear_head else self.head(h, graph)
        if layer_outputs is not None:
            layer_outputs += outputs if self.has_linear_head else [*outputs, logits]
        return logits

    def _drop_input(self, x: Matrix, graph: Graph) -> Features:
        p = self.input_dropout if self.training else 0.0
        if self.needs_tensors:
            return dropout(graph.x if graph.has_features(x) else dense(x), p)
        return input_dropout(x, graph, p)

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        shortcuts = [self.residual, self.initial_residual, self.linear_residual, self.jumping_knowledge]
        tensors = self.kept_tensors + _TENSORS_PER_SHORTCUT * sum(bool(one) for one in shortcuts)
        per_edge = _THINNED_EDGE_VALUES / depth if self.drop_edge else 0
        if self.has_foreign_conv:  # torch_geometric's layers make a message for each edge
            tensors += 4
            per_edge += 3 * self.hidden
        if self.jumping_knowledge == "lstm":  # the LSTM's own width grows with the depth
            tensors += 16 * depth
        all_outputs = 3 * depth * self.hidden if self.jumping_knowledge else 0  # which it holds in evaluation too
        return Footprint(self.hidden, tensors, per_edge, columns=all_outputs)


_TENSORS_PER_SHORTCUT = 4  # a bound of what each kind of residual connection, or jumping knowledge, adds to a layer
_THINNED_EDGE_VALUES = 45  # for each entry of Â, to draw and sort a graph with fewer edges


def _without_some_edges(graph: Graph, p: float) -> Graph:
    """Drops each edge in both directions at once, as torch_geometric's `dropout_edge` with `force_undirected` does."""
    ends = graph.edge_index
    drawn = torch.rand(ends.shape[1], device=graph.device, generator=thread_generator()) >= p
    if graph.has_times:  # each edge has one direction
        return replace(graph, edge_index=ends[:, drawn], edge_weight=graph.edge_weight[drawn])
    kept = (drawn & (ends[0] < ends[1])).nonzero()[:, 0]
    edge_index = torch.cat([ends[:, kept], ends[:, kept].flip(0)], 1)
    edge_weight = graph.edge_weight[kept].repeat(2)
    order = (edge_index[0] * graph.num_nodes + edge_index[1]).argsort()
    return replace(graph, edge_index=edge_index[:, order], edge_weight=edge_weight[order])


class GCN(Stack):
    """A stack of graph convolutions (Kipf and Welling, 2017)."""

    sparse_input = threadsafe = True

    def layer(self, width_in: int, width_out: int, last: bool) -> nn.Module:
        return GraphConv(width_in, width_out)


class MLP(Stack):
    """A stack of linear layers, which reads no edges."""

    sparse_input = threadsafe = True

    def layer(self, width_in: int, width_out: int, last: bool) -> nn.Module:
        return Dense(width_in, width_out)


class GAT(Stack):
    """A stack of attention layers. The hidden ones have `heads` heads and ELU, and the output layer has one head."""

    sparse_input = threadsafe = True
    activation = ELU
    kept_tensors = 2.5

    def __init__(self, *args: Any, heads: Size = 1, attention_dropout: BelowOne = 0.6, **kwargs: Any) -> None:
        self.heads = heads
        self.attention_dropout = attention_dropout
        if kwargs.get("conv"):
            from .foreign import with_attention

            kwargs["conv"] = with_attention(kwargs["conv"], heads, attention_dropout)
        super().__init__(*args, **kwargs)

    def layer(self, width_in: int, width_out: int, last: bool) -> nn.Module:
        return GraphAttention(width_in, width_out, 1 if last else self.heads, self.attention_dropout)

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        return super().footprint(shape, depth)._replace(heads=self.heads)
