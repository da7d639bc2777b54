"""A GCN's or GAT's forward and backward pass as direct kernel calls, on memory that is allocated once.

The kernels and the dropout masks are the module's own. A pass works out only the rows that its nodes' logits depend on.
"""

from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...data import Graph
from ...kernels import NO_NORM, attention, masks, pointwise
from ...kernels import layer as whole_layer
from ...kernels.descent import cross_entropy
from ...kernels.pointwise import ALL_ROWS, NO_ROWS
from ...kernels.simd import array, padded, span, zeros
from ...kernels.sparse import Sparse
from ...nn.functional import recipe
from ...nn.models import Stack

_WORTH_A_COPY = 0.5  # the share of Â's entries up to which the last layers get matrices of their own
REACH_BYTES = 80  # per entry of Â: these copies, for the train and the validation nodes


@dataclass
class Layer:
    """u = h · weight, and z = Â · u + other or, in a GAT, attention over u with the scores `other`."""

    weight: np.ndarray
    other: np.ndarray
    for_weight: np.ndarray
    for_other: np.ndarray
    u: np.ndarray
    z: np.ndarray
    skip: np.ndarray  # added to z's activation
    total: np.ndarray  # receives that sum
    # What the last forward pass left for the backward pass:
    weights: Any = None
    centred: Any = None
    recipe: Any = None


class Reach(NamedTuple):
    edges: Sparse
    wanted: np.ndarray  # the rows of u that they read


class Passes:
    """`flat` holds all parameters, with the classes padded by zeros, and `grad` their gradients."""

    def __init__(self, model: Stack, graph: Graph) -> None:
        self.model, self.graph, self.attends = model, graph, hasattr(model, "attention_dropout")
        norm = next(iter(model.norms), None)
        self.recipes = [recipe(norm, model.activation, 0, p) for p in (0, model.dropout)]  # to evaluate, to train
        self.centres = self.recipes[0].norm != NO_NORM
        self.parameters = [p for layer in (*model.layers, model.head) for p in layer.parameters()]
        shapes = [(*p.shape[:-1][-1:], padded(p.shape[-1])) for p in self.parameters]
        ends = np.cumsum([np.prod(shape) for shape in shapes])
        self.flat, self.grad = zeros(ends[-1]), zeros(ends[-1])
        self.views, grads = (
            [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
            for flat in (self.flat, self.grad)
        )
        for view, parameter in zip(self.views, self.parameters, strict=True):
            view[..., : parameter.shape[-1]] = array(parameter)

        nodes, self.layers, skip = graph.num_nodes, list[Layer](), NO_ROWS
        widths = [shape[-1] for shape in shapes[::2]]
        self.spare = {width: (zeros(nodes, width), zeros(nodes, width)) for width in set(widths)}
        self.width, self.small = span(widths[0]), 4 * nodes * widths[0] <= whole_layer.MOST_BYTES
        self.carried = zeros(nodes, widths[0]) if model.residual else NO_ROWS
        for i, width in enumerate(widths):
            u = zeros(nodes, width) if self.attends else self.spare[width][0]
            skips = model.residual and i % model.residual == 0 and i + 1 < len(widths)
            sums = (skip, skip := zeros(nodes, width)) if skips else (NO_ROWS, NO_ROWS)
            own = slice(2 * i, 2 * i + 2)
            self.layers.append(Layer(*self.views[own], *grads[own], u, zeros(nodes, width), *sums))  # type: ignore[call-arg]
            if self.attends:
                self.layers[-1].weights = attention.Weights(*zeros(2, len(graph.adjacency.rows)))
        if graph.sparse_x is not None:
            self.dropped = graph.sparse_x.csr[2]
        else:
            self.dropped = zeros(graph.num_nodes, graph.num_features) if model.input_dropout else array(graph.x)
        self.entered: np.ndarray | None = None  # without input dropout: the first product, until the weights change

    def update_model(self) -> None:
        for view, parameter in zip(self.views, self.parameters, strict=True):
            parameter.detach().copy_(torch.from_numpy(view[..., : parameter.shape[-1]]))

    def reach(self, nodes: Tensor) -> list[Reach]:
        """What each layer needs for these nodes' logits. A norm needs every row."""
        whole, found = self.graph.adjacency, list[Reach]()
        rows = torch.zeros(self.graph.num_nodes, dtype=torch.bool).index_fill(0, nodes, True)
        left = _WORTH_A_COPY * len(whole.rows)
        while len(found) < len(self.layers) and (left := left - int((kept := rows[whole.rows]).sum())) > 0:
            wanted = rows.index_fill(0, whole.columns[kept], True)
            found.append(found[-1] if found and wanted.equal(rows) else Reach(whole.part(kept), wanted.numpy()))
            rows = wanted | self.centres
        found += [Reach(whole, ALL_ROWS)] * (len(self.layers) - len(found))
        if (x := self.graph.sparse_x) is not None and not self.attends:  # a node without features sends zeros
            edges = found[-1].edges
            kept = (x.starts.diff() > 0)[edges.columns]
            found[-1] = Reach(edges.part(kept), ALL_ROWS) if kept.sum() < _WORTH_A_COPY * len(kept) else found[-1]
        return found[::-1]

    def forward(self, reach: list[Reach], training: bool) -> np.ndarray:
        """The padded logits. Only the rows that `reach` was made for are right."""
        model, depth = self.model, len(self.layers)
        p, for_edges = model.dropout * training, getattr(model, "attention_dropout", 0) * training
        for_input = model.input_dropout * training
        count = bool(for_input) + (depth - 1) * bool(p) + depth * bool(for_edges)
        drawn, none = iter(masks.draw_keys(count) if count else ()), repeat(0)
        keys, edge_keys = drawn if p else none, drawn if for_edges else none
        # Evaluation keeps nothing, so all its layers can share memory that stays in the cache.
        memory = [(layer.u, layer.z) if training else self.spare[layer.z.shape[1]] for layer in self.layers]
        self._enter(next(drawn) if for_input else 0, for_input, memory[0][0])
        for i, (layer, (edges, wanted), (u, z)) in enumerate(zip(self.layers, reach, memory, strict=True)):
            if i:
                last = self.layers[i - 1]
                last.recipe = self.recipes[training]._replace(key=next(keys))
                sums = last.skip, last.total, wanted
                if self.small and i + 1 < depth:
                    by, own = self._attention(layer, edges, next(edge_keys), for_edges), (layer.weight, layer.other)
                    x = memory[i - 1][1]
                    last.centred = whole_layer.forward(self.width, x, last.recipe, sums, own, edges.csr, by, (u, z))
                    continue
                last.centred = pointwise.forward(memory[i - 1][1], last.recipe, layer.weight, u, *sums)
            if self.attends:
                attention.forward(edges, u, layer.other, next(edge_keys), for_edges, layer.weights, z)
            else:
                edges.product_into(z, u, None, layer.other)
        return z

    def backward(self, reach: list[Reach], nodes: np.ndarray, labels: np.ndarray) -> float:
        """After a forward pass in training. Returns these nodes' mean cross-entropy. The weights may change next."""
        self.entered = None
        for_z = self.spare[self.layers[-1].z.shape[1]][1]
        loss = cross_entropy(self.layers[-1].z, self.graph.num_classes, nodes, labels, for_z)
        self.carried.fill(0)
        for i in reversed(range(len(self.layers))):
            layer, edges = self.layers[i], reach[i].edges
            for_u, last = self.spare[layer.z.shape[1]][0], self.layers[i - 1]
            carried = self.carried if len(last.total) else NO_ROWS
            if not self.attends and (layer is self.layers[-1] or not self.centres):  # centring removes a bias
                layer.for_other[:] = pointwise.column_sums(span(for_z.shape[1]), for_z)
            if self.small and 0 < i < len(self.layers) - 1:
                own = layer.weight, layer.other, layer.for_weight, layer.for_other, layer.u
                links = (edges if self.attends else edges.transposed).csr, self._attention(layer, edges, 0, 0.0)
                sums = last.skip, carried
                whole_layer.backward(self.width, last.centred, last.recipe, sums, own, *links, (for_u, for_z))
                continue
            if self.attends:
                layer.for_other[:] = attention.backward(edges, layer.u, layer.other, layer.weights, for_z, for_u)
            else:
                edges.transposed.product_into(for_u, for_z)
            if i:
                for_z = self.spare[last.z.shape[1]][1]
                pointwise.backward(
                    last.centred, last.recipe, layer.weight, for_u, for_z, layer.for_weight, last.skip, carried
                )
        if self.graph.sparse_x is None:
            _multiply(self.dropped.T, for_u, self.layers[0].for_weight)
        else:
            self.graph.sparse_x.thinned_into(self.layers[0].for_weight, for_u, self.dropped, transposed=True)
        return loss

    def _attention(self, layer: Layer, edges: Sparse, key: int, p: float) -> whole_layer.Attention | None:
        if not self.attends:
            return None
        dropout = edges.numbers, key, masks.threshold(p), 1 / (1 - p)
        return whole_layer.Attention(edges.row_numbers, dropout, layer.weights)

    def _enter(self, key: int, p: float, u: np.ndarray) -> None:
        """`dropped` keeps the features after dropout: the whole matrix, or a sparse one's values."""
        x, weight, mask = self.graph.sparse_x, self.layers[0].weight, (key, masks.threshold(p), 1 / (1 - p))
        if self.entered is not None:
            u[:] = self.entered
        elif x is None:
            if p:
                masks.drop(array(self.graph.x).reshape(-1), *mask, self.dropped.reshape(-1))
            _multiply(self.dropped if p else array(self.graph.x), weight, u)
        elif p:
            self.dropped = masks.drop_at(x.csr[2], x.positions, *mask)
            x.thinned_into(u, weight, self.dropped)
        else:
            x.product_into(u, weight)
        if self.entered is None and not self.model.input_dropout:
            self.entered = u.copy()


def _multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    torch.mm(torch.from_numpy(a), torch.from_numpy(b), out=torch.from_numpy(out))
