"""Computes a stack of convolutions on just the rows that the train or the validation nodes depend on.

Each layer is brought into one form, z = M · h · W_around + h · W_own + b, where h = dropout(ReLU(norm(previous z))).
M is the adjacency Â or, for GraphSAGE, the matrix that takes the mean over a node and its neighbours.
The norms are the model's own modules, and autograd joins them to the layers. So any norm will do, a plug-in too.
"""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...data import Graph
from ...data.matrix import rows_of
from ...errors import ConfigError, described
from ...kernels import masks, thinned
from ...kernels.recipe import IDENTITY
from ...kernels.simd import TILE, array, zeros
from ...kernels.sparse import Sparse
from ...kernels.thinned import Thinned
from ...nn.functional import activate, input_dropout
from ...nn.layers import Dense, GraphConv, LinearResidual
from ...nn.models import Stack
from ...nn.norms import NodeNorm, NoNorm
from ...nn.tuned import MeanConv, TunedSAGE

_WORTH_PICKING = 0.8  # the share of the nodes up to which a layer works on only those that are needed
_LAYER_NORM = "torch_geometric.nn.norm.layer_norm.LayerNorm"  # only its name, since that package is slow to import


class _Weights(NamedTuple):
    """A layer's parameters in the common form. The matrices are (inputs, outputs), and either may be absent."""

    around: Tensor | None
    own: Tensor | None
    bias: Tensor


class _Reach(NamedTuple):
    """The rows that one layer reads and writes."""

    inputs: Tensor  # node numbers, sorted
    own_rows: np.ndarray  # for each row that it writes, that node's place among the inputs
    edges: Sparse | None  # the part of M between them, unless the layer is a linear map


class WideNetwork(nn.Module):
    """Stands in for a model in the training loop, and shares its parameters.

    Its logits are right for the train nodes in training, and for the nodes `evaluated` in evaluation. The others are 0.
    """

    sparse_input = True

    def __init__(self, model: Stack, graph: Graph) -> None:
        super().__init__()
        self.model = model
        self.graph = graph
        self.layers = [*model.layers, model.head]
        needs_other_matrix = type(model) is TunedSAGE and graph.normalization != "row"
        self.matrix = (replace(graph, normalization="row") if needs_other_matrix else graph).adjacency
        nodes = graph.num_nodes
        self.all_rows = np.arange(nodes)
        self.whole = _Reach(torch.arange(nodes), self.all_rows, self.matrix)
        # Any other norm needs all rows anyway. It may also have a state outside its `state_dict`, so that the best
        # epoch's logits could not be computed again.
        self.evaluates_all_nodes = not _is_row_wise(model.norms[0])
        self.evaluated = torch.arange(nodes) if self.evaluates_all_nodes else graph.val
        self.train_reach = self._reach_of(graph.train)
        self.evaluation_reach = self._reach_of(self.evaluated)
        # The backward pass reads each layer's h. Evaluation comes after it, and reuses `activations[0]` for all layers.
        self.activations = [Thinned.empty(nodes, model.hidden) for _ in model.layers]
        self.projected = zeros(
            nodes * max(model.hidden, graph.num_classes + TILE)
        )  # for h · W_around, and its gradient
        has_fixed_dense_features = graph.sparse_x is None and not model.input_dropout
        self.features = Thinned.of(array(graph.x)) if has_fixed_dense_features else None
        self.next_first_output: Tensor | None = None

    def _reach_of(self, nodes: Tensor) -> list[_Reach]:
        """Returns what each layer after the first has to work on, for the logits of these nodes."""
        all_nodes = torch.arange(self.graph.num_nodes)
        from_last: list[_Reach] = []
        outputs = nodes
        entries_left = len(self.matrix.rows)  # the layers' parts of M may add up to one more copy of it
        row_lengths = self.matrix.starts.diff()
        for layer, norm_before in zip(self.layers[:0:-1], self.model.norms[::-1], strict=True):
            if isinstance(layer, Dense):
                inputs, own_rows = outputs.unique(return_inverse=True)
                from_last.append(_Reach(inputs, own_rows.numpy(), edges=None))
            else:
                entries_left -= int(row_lengths[outputs].sum())
                is_whole = from_last and (entries_left < 0 or len(outputs) == len(all_nodes))
                from_last.append(self.whole if is_whole else _reach_for(outputs, self.matrix))
            outputs = from_last[-1].inputs if _is_row_wise(norm_before) else all_nodes
        return from_last[::-1]

    def forward(self, x: Any, graph: Graph) -> Tensor:
        p = self.model.dropout if self.training else 0.0
        reaches = self.train_reach if self.training else self.evaluation_reach
        z = self._first_output()
        for number, (norm, layer, reach) in enumerate(zip(self.model.norms, self.layers[1:], reaches, strict=True)):
            y = _normalized(z, norm, reach.inputs)
            h = self.activations[number if self.training else 0]
            key = masks.draw_key() if p else 0
            thinned.activate(array(y), reach.inputs.numpy(), key, p, out=h)
            z = self._layer(layer, y, h, reach, gain=1 / (1 - p))
        nodes = graph.train if self.training else self.evaluated
        return z.new_zeros(graph.num_nodes, z.shape[1]).index_copy(0, nodes, z)

    def _first_output(self) -> Tensor:
        """Returns the first layer's z for all nodes.

        Without input dropout, an epoch's evaluation and the next epoch's training have the same. It is computed once.
        """
        if self.model.input_dropout:
            return self._first_layer(self.model.input_dropout if self.training else 0.0)
        if self.training:
            z, self.next_first_output = self.next_first_output, None
            return self._first_layer(0.0) if z is None else z
        with torch.enable_grad():
            self.next_first_output = self._first_layer(0.0)
        return self.next_first_output.detach().clone()  # a norm may change its input

    def _first_layer(self, p: float) -> Tensor:
        if self.features is not None:
            return self._layer(self.layers[0], None, self.features, self.whole, gain=1.0)
        x = input_dropout(self.graph.features, self.graph, p)
        around, own, bias = _weights_of(self.layers[0])
        assert around is not None, "the first layer is a convolution"
        z = self.matrix.multiply(x @ around, bias=bias)
        return z if own is None else z + x @ own

    def _layer(self, layer: nn.Module, y: Tensor | None, h: Thinned, reach: _Reach, gain: float) -> Tensor:
        around, own, bias = _weights_of(layer)
        width = len(bias)
        padding = -width % TILE
        z = _Layer.apply(y, _in_squares(around), _in_squares(own), F.pad(bias, (0, padding)), h, reach, gain, self)
        return z[:, :width] if padding else z


class _Layer(torch.autograd.Function):
    """Computes z from h, which is dropout(ReLU(y)). y is there only to get its gradient."""

    @staticmethod
    def forward(
        ctx: Any,
        y: Tensor | None,
        around: Tensor | None,
        own: Tensor | None,
        bias: Tensor,
        h: Thinned,
        reach: _Reach,
        gain: float,
        network: WideNetwork,
    ) -> Tensor:
        inputs = len(reach.inputs)
        ctx.arguments = around, own, h, reach, gain
        ctx.input_rows = network.all_rows[:inputs]
        ctx.projected = network.projected[: inputs * len(bias)].reshape(inputs, -1)
        z = torch.empty(len(reach.own_rows), len(bias))
        if around is None or reach.edges is None:
            z.copy_(bias)
        else:
            thinned.multiply(h, ctx.input_rows, array(around), ctx.projected, add=False)
            reach.edges.product_into(z.numpy(), ctx.projected, bias=array(bias))
        if own is not None:
            thinned.multiply(h, reach.own_rows, array(own), z.numpy(), add=True)
        return z

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        around, own, h, reach, gain = ctx.arguments
        grad_z = array(grad)
        grad_y = torch.zeros(len(reach.inputs), h.values.shape[1]) if ctx.needs_input_grad[0] else None

        def through(weight: Tensor, rows: np.ndarray, grad_product: np.ndarray) -> Tensor:
            """Adds one product's part to `grad_y`, and returns the gradient in its weight."""
            if grad_y is not None:
                thinned.add_input_gradient(h, rows, array(weight), grad_product, gain, out=grad_y.numpy())
            return torch.from_numpy(thinned.weight_gradient(h, rows, grad_product))

        grad_around = grad_own = None
        if own is not None:
            grad_own = through(own, reach.own_rows, grad_z)
        if around is not None:
            reach.edges.transposed.product_into(ctx.projected, grad_z)
            grad_around = through(around, ctx.input_rows, ctx.projected)
        return grad_y, grad_around, grad_own, grad.sum(0), None, None, None, None


def _weights_of(layer: Any) -> _Weights:
    """Returns a layer's parameters in the common form. Two maps of a node's own row become one."""
    if isinstance(layer, LinearResidual):
        around, own, bias = _weights_of(layer.layer)
        residual = layer.own.weight.T
        return _Weights(around, residual if own is None else own + residual, bias + layer.own.bias)
    if isinstance(layer, MeanConv):  # M's rows sum to one, so the bias passes through it unchanged
        return _Weights(layer.around.weight.T, layer.own.weight.T, layer.around.bias)
    if isinstance(layer, GraphConv):
        return _Weights(layer.weight, None, layer.bias)
    return _Weights(None, layer.weight.T, layer.bias)


def _in_squares(weight: Tensor | None) -> Tensor | None:
    """Returns a weight in the layout that `kernels.thinned` reads, filled up with zeros."""
    if weight is None:
        return None
    rows, columns = weight.shape
    if rows % TILE or columns % TILE:
        weight = F.pad(weight, (0, -columns % TILE, 0, -rows % TILE))
    return weight.unflatten(1, (-1, TILE)).unflatten(0, (-1, TILE)).transpose(1, 2).contiguous()


def _reach_for(outputs: Tensor, matrix: Sparse) -> _Reach:
    """Returns the reach of a layer that is to write the rows of these nodes, in their order."""
    nodes = matrix.shape[0]
    edges = matrix if outputs.equal(torch.arange(nodes)) else cast(Sparse, rows_of(matrix, outputs))
    inputs = edges.columns.unique()  # M has self-loops, so the outputs are among them
    if len(inputs) > _WORTH_PICKING * nodes:
        return _Reach(torch.arange(nodes), outputs.numpy(), edges)
    places = torch.searchsorted(inputs, edges.columns)
    edges = Sparse(edges.rows, places, edges.values, shape=(len(outputs), len(inputs)))
    return _Reach(inputs, torch.searchsorted(inputs, outputs).numpy(), edges)


def _picked(z: Tensor, nodes: Tensor) -> Tensor:
    """Returns these nodes' rows of z, which has either just those or the rows of all nodes."""
    return z if len(z) == len(nodes) else z.index_select(0, nodes)


def _is_row_wise(norm: nn.Module) -> bool:
    """Says whether the norm is known to compute each row from that row alone, and to keep no state."""
    kind = type(norm)
    is_layer_norm = f"{kind.__module__}.{kind.__name__}" == _LAYER_NORM and norm.mode == "node"
    return is_layer_norm or kind in (NoNorm, NodeNorm)


def _normalized(z: Tensor, norm: nn.Module, nodes: Tensor) -> Tensor:
    """Returns these nodes' rows of norm(z). It refuses a result that the kernels could not read."""
    if _is_row_wise(norm):
        return norm(_picked(z, nodes))
    y = activate(z, norm, IDENTITY, p=0)  # this has a kernel for PairNorm
    if y.shape != z.shape or y.dtype != z.dtype:
        raise ConfigError(
            f"{type(norm).__name__} returned {described(y)}. It has to return a tensor of its input's shape and type."
        )
    return _picked(y, nodes)
