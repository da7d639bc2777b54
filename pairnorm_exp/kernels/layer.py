"""Computes a whole hidden layer of a small graph in one call, with the kernels that `train.fast.passes` calls in turn.

After each call a thread has to win the GIL back. With calls this short, trials side by side would mostly wait for it.
"""

from typing import NamedTuple

import numpy as np

from . import attention, pointwise, sparse
from .cores import BLOCK
from .pointwise import Centred
from .recipe import Recipe
from .simd import Span, serial
from .sparse import Csr

SMALL_LAYER_BYTES = sparse.CACHED_BYTES  # of a layer's output, for the graph to count as small


class Attention(NamedTuple):
    """Holds what a GAT's layer needs beyond a GCN's."""

    rows: np.ndarray  # the row of each entry
    dropout: tuple  # from `attention.dropout_of_entries`
    weights: attention.Weights


@serial
def forward(
    width: Span,
    x: np.ndarray,
    recipe: Recipe,
    residual: tuple,
    parameters: tuple,
    edges: Csr,
    head: Attention | None,
    out: tuple,
) -> Centred:
    """Computes this layer's u and z from the previous layer's z, which is x. Returns x with its norm's statistics.

    Args:
        residual: `skip`, `total` and `wanted`, as for `pointwise.forward`.
        parameters: The weight, and a GCN's bias or a GAT's score vectors.
        head: None for a GCN.
        out: Receives u and z.
    """
    skip, total, wanted = residual
    weight, bias_or_score = parameters
    u, z = out
    nodes = len(x)
    mean, factors = pointwise.statistics(width, x, recipe)
    pointwise.forward_rows(0, nodes, width, width, (x, mean, factors), recipe, weight, u, skip, total, wanted)
    if head is None:
        sparse.multiply_rows(0, nodes, width, edges, u, bias_or_score, None, z)
    else:
        scores = np.empty((2, nodes), np.float32)
        kept = head.weights.kept[: len(head.rows)]
        attention.node_scores(0, nodes, width, u, bias_or_score, scores)
        attention.softmax(0, nodes, edges, head.rows, scores, head.dropout, np.empty_like(scores), head.weights)
        dropout_threshold = head.dropout[2]
        if dropout_threshold:
            sparse.scatter_rows(0, nodes, width, (head.rows, edges[1], kept), u, z, None)
        else:
            no_bias = kept[:0]
            sparse.multiply_rows(0, nodes, width, (edges[0], edges[1], kept), u, no_bias, None, z)
    return x, mean, factors


@serial
def backward(
    width: Span,
    centred: Centred,
    recipe: Recipe,
    residual: tuple,
    arrays: tuple,
    edges: Csr,
    head: Attention | None,
    grads: tuple,
) -> None:
    """Replaces the gradient in this layer's z by that in the previous layer's. A bias is left to the caller.

    Args:
        residual: `skip` and `carried`, as for `pointwise.backward`.
        arrays: The layer's two parameters, the arrays that receive their gradients, and u.
        edges: Â's transpose, or under attention Â itself.
        head: None for a GCN.
        grads: Room for the gradient in u, and the gradient in z.
    """
    skip, carried = residual
    weight, score, grad_weight, grad_score, u = arrays
    grad_u, grad_z = grads
    nodes = len(u)
    blocks = -(-len(u) // BLOCK)  # rounded up
    if head is None:
        no_bias = edges[2][:0]
        sparse.multiply_rows(0, nodes, width, edges, grad_z, no_bias, None, grad_u)
    else:
        entry_grads = np.zeros(len(head.rows), np.float32)
        node_grads = np.zeros((3, nodes), np.float32)
        score_sums = np.zeros((blocks, 2, len(width)), np.float32)
        kept = head.weights.kept[: len(head.rows)]
        sparse.scatter_rows(0, nodes, width, (edges[1], head.rows, kept), grad_z, grad_u, (u, entry_grads))
        attention.softmax_backward(edges, head.rows, head.weights, entry_grads, node_grads)
        attention.node_scores_backward(0, nodes, width, u, score, node_grads, grad_u, score_sums)
        for i in range(2):
            for j in range(len(width)):
                total = score_sums[0, i, j]
                for block in range(1, blocks):
                    total += score_sums[block, i, j]
                grad_score[i, j] = total
    block_sums = np.zeros((blocks, grad_weight.size + len(width) + 1), np.float32)
    pointwise.backward_rows(0, nodes, width, width, centred, recipe, weight, grad_u, grad_z, skip, carried, block_sums)
    pointwise.finish_backward(width, centred, recipe, block_sums, grad_weight, grad_z)
