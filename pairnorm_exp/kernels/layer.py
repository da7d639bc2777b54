"""A whole hidden layer of a small graph in one call, made of the kernels that `train.passes` otherwise calls in turn.

After each call a thread has to win the GIL back. With calls this short, trials side by side would mostly wait for it.
"""

from typing import NamedTuple

import numpy as np

from . import attention, pointwise, sparse
from .cores import BLOCK
from .pointwise import Centred, Recipe
from .simd import Span, serial
from .sparse import Csr

MOST_BYTES = sparse.CACHED  # of a layer's output


class Attention(NamedTuple):
    rows: np.ndarray
    dropout: tuple  # the entries' numbers, the key, the threshold and the gain
    weights: attention.Weights


@serial
def forward(
    width: Span, x: np.ndarray, r: Recipe, sums: tuple, weights: tuple, edges: Csr, by: Attention | None, out: tuple
) -> Centred:
    """From the last layer's z to this one's u and z, which are `out`. sums: as for `pointwise.forward`."""
    (skip, total, wanted), (weight, other), (u, z), n = sums, weights, out, len(x)
    mean, factors = pointwise.statistics(width, x, r)
    pointwise.forward_rows(0, n, width, width, (x, mean, factors), r, weight, u, skip, total, wanted)
    if by is None:
        sparse.multiply_rows(0, n, width, edges, u, other, None, z)
    else:
        scores, kept = np.empty((2, n), np.float32), by.weights.kept[: len(by.rows)]
        attention.scores_of(0, n, width, u, other, scores)
        attention.softmax(0, n, edges, by.rows, scores, by.dropout, np.empty_like(scores), by.weights)
        if by.dropout[2]:
            sparse.scatter_rows(0, n, width, (by.rows, edges[1], kept), u, z, None)
        else:
            sparse.multiply_rows(0, n, width, (edges[0], edges[1], kept), u, kept[:0], None, z)
    return x, mean, factors


@serial
def backward(
    width: Span, centred: Centred, r: Recipe, sums: tuple, own: tuple, edges: Csr, by: Attention | None, spare: tuple
) -> None:
    """From the gradient in this layer's z to that in the last one's, both in spare[1]. A bias is left to the caller.

    edges: Â's transpose, or under attention Â itself.
    """
    (skip, carried), (weight, other, for_weight, for_other, u), (for_u, for_z) = sums, own, spare
    n, blocks = len(u), -(-len(u) // BLOCK)
    if by is None:
        sparse.multiply_rows(0, n, width, edges, for_z, edges[2][:0], None, for_u)
    else:
        changes, totals = np.zeros(len(by.rows), np.float32), np.zeros((3, n), np.float32)
        parts, kept = np.zeros((blocks, 2, len(width)), np.float32), by.weights.kept[: len(by.rows)]
        sparse.scatter_rows(0, n, width, (edges[1], by.rows, kept), for_z, for_u, (u, changes))
        attention.softmax_back(edges, by.rows, by.weights, changes, totals)
        attention.scores_back(0, n, width, u, other, totals, for_u, parts)
        for i in range(2):
            for j in range(len(width)):
                total = parts[0, i, j]
                for block in range(1, blocks):
                    total += parts[block, i, j]
                for_other[i, j] = total
    found = np.zeros((blocks, for_weight.size + len(width) + 1), np.float32)
    pointwise.backward_rows(0, n, width, width, centred, r, weight, for_u, for_z, skip, carried, found)
    pointwise.finish(width, centred, r, found, for_weight, for_z)
