"""Runs a GCN's or GAT's forward and backward pass as direct kernel calls, on memory that is allocated once.

The kernels and the dropout masks are the module's own. A pass works out only the rows that its nodes' logits depend on.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...data import Graph
from ...kernels import NO_NORM, attention, dense, masks, pointwise
from ...kernels import layer as whole_layer
from ...kernels.descent import cross_entropy
from ...kernels.pointwise import ALL_ROWS, NO_ROWS
from ...kernels.simd import FLOAT_BYTES, array, padded, span, zeros
from ...kernels.sparse import Sparse
from ...nn.functional import recipe
from ...nn.models import GAT, Stack

_WORTH_A_COPY = 0.5  # the share of Â's entries up to which the last layers get matrices of their own
REACH_BYTES = 80  # per entry of Â: these copies, for the train and the validation nodes
_CHEAPER_TO_MULTIPLY = 32  # up to this width, multiplying by a dropped feature costs less than skipping it
_UNUSED_KEYS = repeat(0)  # for a dropout whose rate is 0


@dataclass
class Layer:
    """Holds the arrays of one layer, which computes u = h · weight and from that z.

    In a GCN, z = Â · u + bias. In a GAT, z is attention over u with the score vectors.
    """

    weight: np.ndarray
    bias_or_score: np.ndarray
    grad_weight: np.ndarray
    grad_bias_or_score: np.ndarray
    u: np.ndarray
    z: np.ndarray
    skip: np.ndarray  # added to z's activation
    total: np.ndarray  # receives that sum
    # What the last forward pass left for the backward pass:
    attention_weights: Any = None
    centred: Any = None
    recipe: Any = None


class Reach(NamedTuple):
    """Holds the part of the graph that one layer has to work on."""

    edges: Sparse
    wanted: np.ndarray  # the rows of u that they read


class Passes:
    """Trains a copy of a model's parameters, which `update_model` writes back.

    `flat` holds all parameters, with the classes padded by zeros, and `grad` their gradients.
    """

    def __init__(self, model: Stack, graph: Graph) -> None:
        self.model = model
        self.graph = graph
        self.attends = isinstance(model, GAT)
        norm = next(iter(model.norms), None)
        self.evaluation_recipe = recipe(norm, model.activation, key=0, p=0)
        self.training_recipe = recipe(norm, model.activation, key=0, p=model.dropout)
        self.centres = self.evaluation_recipe.norm != NO_NORM

        # Each layer has two parameters: its weight, and then its bias or its score vectors.
        self.parameters = [parameter for layer in (*model.layers, model.head) for parameter in layer.parameters()]
        shapes = [_padded_shape(parameter) for parameter in self.parameters]
        self.flat, self.views = _flat_with_views(shapes)
        self.grad, grad_views = _flat_with_views(shapes)
        for view, parameter in zip(self.views, self.parameters, strict=True):
            view[..., : parameter.shape[-1]] = array(parameter)

        nodes = graph.num_nodes
        widths = [shape[-1] for shape in shapes[::2]]
        # A u and a z of each width, for the values and gradients that need not outlast their layer.
        self.spare = {width: (zeros(nodes, width), zeros(nodes, width)) for width in set(widths)}
        self.hidden_span = span(widths[0])
        self.is_small = FLOAT_BYTES * nodes * widths[0] <= whole_layer.SMALL_LAYER_BYTES
        self.carried = zeros(nodes, widths[0]) if model.residual else NO_ROWS  # the skip connections' gradient
        self.layers = self._allocate_layers(widths, grad_views)

        # The features after dropout: a sparse matrix's values, or the whole matrix.
        if graph.sparse_x is not None:
            self.dropped = graph.sparse_x.csr[2]
        elif model.input_dropout:
            self.dropped = zeros(nodes, graph.num_features)
        else:
            self.dropped = array(graph.x)
        self.first_product: np.ndarray | None = None  # without input dropout, it holds until the weights change

    def _allocate_layers(self, widths: list[int], grad_views: list[np.ndarray]) -> list[Layer]:
        nodes = self.graph.num_nodes
        residual = self.model.residual
        layers = []
        latest_total = NO_ROWS
        for i, width in enumerate(widths):
            # Only attention reads u again in the backward pass.
            u = zeros(nodes, width) if self.attends else self.spare[width][0]
            skip = total = NO_ROWS
            is_hidden = i + 1 < len(widths)
            if residual and i % residual == 0 and is_hidden:
                skip = latest_total
                total = latest_total = zeros(nodes, width)
            layer = Layer(
                weight=self.views[2 * i],
                bias_or_score=self.views[2 * i + 1],
                grad_weight=grad_views[2 * i],
                grad_bias_or_score=grad_views[2 * i + 1],
                u=u,
                z=zeros(nodes, width),
                skip=skip,
                total=total,
            )
            if self.attends:
                layer.attention_weights = attention.Weights(*zeros(2, len(self.graph.adjacency.rows)))
            layers.append(layer)
        return layers

    def update_model(self) -> None:
        """Copies `flat` into the model's own parameters."""
        for view, parameter in zip(self.views, self.parameters, strict=True):
            parameter.detach().copy_(torch.from_numpy(view[..., : parameter.shape[-1]]))

    def reach(self, nodes: Tensor) -> list[Reach]:
        """Returns, for each layer from the first on, the part of the graph that these nodes' logits depend on."""
        adjacency = self.graph.adjacency
        rows = torch.zeros(self.graph.num_nodes, dtype=torch.bool).index_fill(0, nodes, True)
        entries_left = _WORTH_A_COPY * len(adjacency.rows)
        from_last: list[Reach] = []
        for _ in self.layers:
            kept = rows[adjacency.rows]
            entries_left -= int(kept.sum())
            if entries_left <= 0:
                break
            wanted = rows.index_fill(0, adjacency.columns[kept], True)
            if from_last and wanted.equal(rows):
                from_last.append(from_last[-1])
            else:
                from_last.append(Reach(adjacency.part(kept), wanted.numpy()))
            rows = torch.ones_like(wanted) if self.centres else wanted  # a norm needs every row
        from_last += [Reach(adjacency, ALL_ROWS)] * (len(self.layers) - len(from_last))
        reach = from_last[::-1]

        sparse_x = self.graph.sparse_x
        if sparse_x is not None and not self.attends:
            # In the first layer, a node without features sends zeros.
            edges = reach[0].edges
            has_features = sparse_x.starts.diff() > 0
            kept = has_features[edges.columns]
            if kept.sum() < _WORTH_A_COPY * len(kept):
                reach[0] = Reach(edges.part(kept), ALL_ROWS)
        return reach

    def forward(self, reach: list[Reach], training: bool) -> np.ndarray:
        """Returns the padded logits. Only the rows that `reach` was made for are right."""
        model = self.model
        depth = len(self.layers)
        if training:
            input_rate = model.input_dropout
            attention_rate = model.attention_dropout if isinstance(model, GAT) else 0
            input_key, hidden_keys, attention_keys = self._draw_keys(attention_rate)
            hidden_recipe = self.training_recipe
            memory = [(layer.u, layer.z) for layer in self.layers]
        else:
            input_rate = attention_rate = 0.0
            input_key = 0
            hidden_keys = attention_keys = _UNUSED_KEYS
            hidden_recipe = self.evaluation_recipe
            # Evaluation keeps nothing, so all its layers can share memory that stays in the cache.
            memory = [self.spare[layer.z.shape[1]] for layer in self.layers]

        self._multiply_features(input_key, input_rate, u=memory[0][0])
        for i, layer in enumerate(self.layers):
            edges, wanted = reach[i]
            u, z = memory[i]
            if i > 0:
                previous = self.layers[i - 1]
                x = memory[i - 1][1]
                previous.recipe = hidden_recipe._replace(key=next(hidden_keys))
                if self.is_small and i + 1 < depth:
                    previous.centred = whole_layer.forward(
                        self.hidden_span,
                        x,
                        previous.recipe,
                        (previous.skip, previous.total, wanted),
                        (layer.weight, layer.bias_or_score),
                        edges.csr,
                        self._attention_head(layer, edges, key=next(attention_keys), p=attention_rate),
                        (u, z),
                    )
                    continue
                previous.centred = pointwise.forward(
                    x, previous.recipe, layer.weight, out=u, skip=previous.skip, total=previous.total, wanted=wanted
                )
            if self.attends:
                key = next(attention_keys)
                attention.forward(
                    edges, u, layer.bias_or_score, key=key, p=attention_rate, weights=layer.attention_weights, out=z
                )
            else:
                edges.product_into(z, u, bias=layer.bias_or_score)
        return z

    def _draw_keys(self, attention_rate: float) -> tuple[int, Iterator[int], Iterator[int]]:
        """Returns the mask keys of one training pass: the input's, the hidden layers' and the attention's.

        All are drawn at once, and both iterators take from that one sequence. So each mask gets the key that the
        module would draw for it.
        """
        model = self.model
        depth = len(self.layers)
        count = 0
        if model.input_dropout:
            count += 1
        if model.dropout:
            count += depth - 1
        if attention_rate:
            count += depth
        keys = iter(masks.draw_keys(count) if count else ())
        input_key = next(keys) if model.input_dropout else 0
        hidden_keys = keys if model.dropout else _UNUSED_KEYS
        attention_keys = keys if attention_rate else _UNUSED_KEYS
        return input_key, hidden_keys, attention_keys

    def backward(self, reach: list[Reach], nodes: np.ndarray, labels: np.ndarray) -> float:
        """Writes the gradient of these nodes' mean cross-entropy to `grad`, and returns that loss.

        It has to follow a forward pass in training. The weights may change after it.
        """
        self.first_product = None
        output = self.layers[-1]
        grad_z = self.spare[output.z.shape[1]][1]
        loss = cross_entropy(output.z, self.graph.num_classes, nodes, labels, grad_z)
        self.carried.fill(0)
        for i in reversed(range(len(self.layers))):
            layer = self.layers[i]
            previous = self.layers[i - 1]  # of no use to the first layer
            edges = reach[i].edges
            grad_u = self.spare[layer.z.shape[1]][0]
            carried = self.carried if len(previous.total) else NO_ROWS
            # Centring removes a bias, so the gradient in a bias before a norm stays 0.
            if not self.attends and (layer is output or not self.centres):
                layer.grad_bias_or_score[:] = pointwise.column_sums(span(grad_z.shape[1]), grad_z)

            if self.is_small and i > 0 and layer is not output:
                whole_layer.backward(
                    self.hidden_span,
                    previous.centred,
                    previous.recipe,
                    (previous.skip, carried),
                    (layer.weight, layer.bias_or_score, layer.grad_weight, layer.grad_bias_or_score, layer.u),
                    edges.csr if self.attends else edges.transposed.csr,
                    self._attention_head(layer, edges, key=0, p=0.0),
                    (grad_u, grad_z),
                )
                continue

            if self.attends:
                layer.grad_bias_or_score[:] = attention.backward(
                    edges, layer.u, layer.bias_or_score, weights=layer.attention_weights, grad=grad_z, out=grad_u
                )
            else:
                edges.transposed.product_into(grad_u, grad_z)
            if i > 0:
                grad_z = self.spare[previous.z.shape[1]][1]
                pointwise.backward(
                    previous.centred,
                    previous.recipe,
                    layer.weight,
                    grad=grad_u,
                    out=grad_z,
                    grad_weight=layer.grad_weight,
                    skip=previous.skip,
                    carried=carried,
                )

        grad_weight = self.layers[0].grad_weight
        if self.graph.sparse_x is None:
            dense.product_into(grad_weight, self.dropped.T, grad_u)
        else:
            self.graph.sparse_x.thinned_product_into(grad_weight, grad_u, self.dropped, transposed=True)
        return loss

    def _attention_head(self, layer: Layer, edges: Sparse, key: int, p: float) -> whole_layer.Attention | None:
        """Returns what the whole-layer kernels need for a GAT's layer, or None for a GCN's."""
        if not self.attends:
            return None
        dropout = attention.dropout_of_entries(edges, key, p)
        return whole_layer.Attention(edges.row_numbers, dropout, layer.attention_weights)

    def _multiply_features(self, key: int, p: float, u: np.ndarray) -> None:
        """Writes dropout(X) · W of the first layer to u, and keeps dropout(X) for the backward pass."""
        if self.first_product is not None:
            u[:] = self.first_product
            return

        sparse_x = self.graph.sparse_x
        weight = self.layers[0].weight
        mask = key, masks.threshold(p), 1 / (1 - p)
        if sparse_x is None and p:
            masks.drop(array(self.graph.x).reshape(-1), *mask, self.dropped.reshape(-1))
            dense.product_into(u, self.dropped, weight)
        elif sparse_x is None:
            dense.product_into(u, array(self.graph.x), weight)
        elif p:
            self.dropped = masks.drop_at(sparse_x.csr[2], sparse_x.positions, *mask)
            if u.shape[1] > _CHEAPER_TO_MULTIPLY:
                sparse_x.thinned_product_into(u, weight, self.dropped)
            else:
                sparse_x.product_into(u, weight, self.dropped)
        else:
            sparse_x.product_into(u, weight)

        # Without input dropout, an epoch's evaluation and the next epoch's training start with the same product.
        if not self.model.input_dropout:
            self.first_product = u.copy()


def _padded_shape(parameter: Tensor) -> tuple[int, ...]:
    """Returns a parameter's shape with its width padded, and without the leading axis of a GAT's single head."""
    *leading, width = parameter.shape[-2:]
    return (*leading, padded(width))


def _flat_with_views(shapes: list[tuple[int, ...]]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Returns one flat array of zeros, and consecutive views of it that have these shapes."""
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    flat = zeros(ends[-1])
    parts = np.split(flat, ends[:-1])
    return flat, [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
