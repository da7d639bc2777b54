"""Computes one GAT head: out_i = Σ_j dropout(softmax_j LeakyReLU(h_i · a + h_j · b)) h_j over row i's entries.

Most rows have few entries, so the loops run over all entries at once: a loop per row would mostly mispredict its end.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from . import masks
from .cores import BLOCK, blocks, over_rows
from .masks import is_kept
from .simd import Span, array, dot, has_kernel, inner, item, load, padded, reordered, span, splat, store
from .sparse import Csr, Sparse

SLOPE = 0.2  # of LeakyReLU below zero
_LARGEST_SAFE_SCORE = 30  # the exponential of a sum of two such scores is still far from float32's limits


class Weights(NamedTuple):
    """Holds the attention weights for the backward pass. Each array has room for every entry of the adjacency."""

    signed: np.ndarray  # the softmax, negated where LeakyReLU's input was negative
    kept: np.ndarray  # the softmax after dropout


def attend(edges: Sparse, h: Tensor, score: Tensor, p: float) -> Tensor:
    """Returns, for each node, the sum of its neighbours' rows of h, weighted by attention.

    Args:
        edges: The adjacency. Only the places of its entries count, not their values.
        h: (nodes, width).
        score: (2, width), the vectors a and b.
        p: The dropout rate of the attention weights.
    """
    key = masks.draw_key() if p else 0
    if not has_kernel(h):
        return _attend_plainly(edges, h, score, key=key, p=p)

    width = h.shape[1]
    if padded(width) == width:
        return _Attend.apply(edges, h.contiguous(), score, key, p)
    # Columns of zeros add nothing to a score, so they leave the other columns as they are.
    padding = (0, padded(width) - width)
    out = _Attend.apply(edges, F.pad(h, padding), F.pad(score, padding), key, p)
    return out[:, :width]


def _attend_plainly(edges: Sparse, h: Tensor, score: Tensor, key: int, p: float) -> Tensor:
    """Computes the head with torch's own operations, which serve any device and dtype."""
    scores = h @ score.T
    per_node = h.new_zeros(len(h))
    logits = F.leaky_relu(scores[edges.rows, 0] + scores[edges.columns, 1], SLOPE)
    largest = per_node.scatter_reduce(0, edges.rows, logits.detach(), "amax", include_self=False)
    weights = (logits - largest[edges.rows]).exp()
    weights = weights / per_node.index_add(0, edges.rows, weights)[edges.rows]
    weights = weights * masks.keep_mask(key, weights.shape, p, device=h.device) / (1 - p)
    return torch.zeros_like(h).index_add(0, edges.rows, weights[:, None] * h[edges.columns])


def dropout_of_entries(edges: Sparse, key: int, p: float) -> tuple[np.ndarray, int, int, float]:
    """Returns what `softmax` needs to drop entries: their places in the mask, its key, its threshold and the gain."""
    return edges.numbers, key, masks.threshold(p), 1 / (1 - p)


def forward(
    edges: Sparse, h: np.ndarray, score: np.ndarray, key: int, p: float, weights: Weights, out: np.ndarray
) -> None:
    """Writes the attention weights to `weights` and the head's output to `out`. The width is a multiple of `LANES`."""
    scores, spare = np.empty((2, 2, len(h)), np.float32)
    over_rows(node_scores, len(h), span(h.shape[1]), h, score, scores)
    dropout = dropout_of_entries(edges, key, p)
    over_rows(softmax, len(h), edges.csr, edges.row_numbers, scores, dropout, spare, weights)
    kept = weights.kept[: len(edges.rows)]
    if p:
        edges.thinned_product_into(out, h, kept)
    else:
        edges.product_into(out, h, kept)


def backward(
    edges: Sparse, h: np.ndarray, score: np.ndarray, weights: Weights, grad: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Writes the gradient in h to `out`, and returns the gradient in `score`."""
    entries = len(edges.rows)
    entry_grads = np.zeros(entries, np.float32)
    node_grads = np.zeros((3, len(h)), np.float32)
    block_sums = np.zeros((blocks(len(h)), *score.shape), np.float32)
    edges.thinned_product_into(out, grad, weights.kept[:entries], transposed=True, dots=(h, entry_grads))
    softmax_backward(edges.csr, edges.row_numbers, weights, entry_grads, node_grads)
    over_rows(node_scores_backward, len(h), span(h.shape[1]), h, score, node_grads, out, block_sums)
    return block_sums.sum(0)


@inner
def node_scores(lo: int, hi: int, width: Span, h: np.ndarray, score: np.ndarray, out: np.ndarray) -> None:
    """Writes each node's score as a receiver, h_i · a, to out[0], and its score as a sender, h_i · b, to out[1]."""
    a = load(width, score, 0)
    b = load(width, score, len(width))
    for row in range(lo, hi):
        values = load(width, h, row * len(width))
        out[0, row], out[1, row] = dot(values, a), dot(values, b)


@inner
def _exp_in_place(x: np.ndarray) -> None:
    """Replaces values below 88 by their exponentials, in a form that vectorizes.

    It uses eˣ = 2ᵏ · eᵗ, where k is the whole number nearest to x / ln 2, and a series in the remainder t.
    """
    f32 = np.float32
    for i in range(len(x)):
        t = f32(-87) if x[i] < f32(-87) else x[i]  # any lower, and 2ᵏ would not be a normal float32
        k = np.floor(t * f32(1.44269504) + f32(0.5))
        # ln 2 is split in two parts, of which the first multiplies exactly.
        t = t - k * f32(0.693359375) + k * f32(2.12194440e-4)
        high_terms = f32(1 / 6) + t * (f32(1 / 24) + t * (f32(1 / 120) + t * f32(1 / 720)))
        series = f32(1) + t * (f32(1) + t * (f32(1 / 2) + t * high_terms))
        # The float32 whose exponent field is k + 127 is 2ᵏ.
        x[i] = series * np.int32((np.int32(k) + 127) << 23).view(np.float32)


@inner
def _any_large(scores: np.ndarray) -> bool:
    """Says whether any score is so large that a softmax has to subtract its largest input."""
    large = False
    for i in range(scores.size):
        large |= abs(item(scores, i)) > np.float32(_LARGEST_SAFE_SCORE)
    return large


@inner
def softmax(
    lo: int, hi: int, edges: Csr, rows: np.ndarray, scores: np.ndarray, dropout: tuple, spare: np.ndarray, out: Weights
) -> None:
    """Turns the nodes' scores into the attention weights of the rows from `lo` to before `hi`.

    Args:
        rows: The row of each entry.
        scores: (2, nodes), from `node_scores`.
        dropout: From `dropout_of_entries`.
        spare: (2, nodes), to be overwritten.
    """
    first, last = edges[0][lo], edges[0][hi]
    numbers, key, cut, gain = dropout
    # The indices are unsigned, because numba checks a signed one for being negative.
    rows = rows[first:last].view(np.uint32)
    columns = edges[1][first:last].view(np.uint32)
    numbers = numbers[first:last]
    signed = out.signed[first:last]
    kept = out.kept[first:last]
    largest = spare[0]
    totals = spare[1]
    receiving = scores[0]
    sending = scores[1]
    largest[lo:hi] = -np.inf
    totals[lo:hi] = 0

    # The logits go to `signed`, and their LeakyReLU to `kept`.
    for entry in range(len(rows)):
        signed[entry] = receiving[rows[entry]] + sending[columns[entry]]
    for entry in range(len(rows)):
        kept[entry] = max(signed[entry], np.float32(SLOPE) * signed[entry])

    # softmax(x) = softmax(x − c), so the largest input is subtracted only where exp might overflow.
    if _any_large(scores):
        for entry in range(len(rows)):
            largest[rows[entry]] = max(largest[rows[entry]], kept[entry])
        for entry in range(len(rows)):
            kept[entry] -= largest[rows[entry]]
    _exp_in_place(kept)
    for entry in range(len(rows)):
        totals[rows[entry]] += kept[entry]
    for row in range(lo, hi):
        totals[np.uint64(row)] = np.float32(1) / totals[np.uint64(row)]
    for entry in range(len(rows)):
        kept[entry] *= totals[rows[entry]]

    for entry in range(len(rows)):
        signed[entry] = kept[entry] if signed[entry] > 0 else -kept[entry]
        kept[entry] *= np.float32(gain) if is_kept(0, numbers[entry], key, cut) else np.float32(0)


@reordered
def softmax_backward(
    edges: Csr, rows: np.ndarray, weights: Weights, entry_grads: np.ndarray, node_grads: np.ndarray
) -> None:
    """Takes the gradient back through the softmax and LeakyReLU, to the nodes' scores.

    Args:
        entry_grads: Each kept weight times the gradient in it. It is overwritten.
        node_grads: (3, nodes) of zeros. Two rows receive the gradient in the scores, and the third is spare.
    """
    receiving, sending, means = node_grads[0], node_grads[1], node_grads[2]
    # The indices are unsigned, because numba checks a signed one for being negative.
    rows = rows.view(np.uint32)
    columns = edges[1].view(np.uint32)
    # For w = softmax(x) with the gradient g, the gradient in x_j is w_j g_j − w_j Σ_k w_k g_k.
    for entry in range(len(rows)):
        means[rows[entry]] += entry_grads[entry]
    for entry in range(len(rows)):
        entry_grads[entry] -= abs(weights.signed[entry]) * means[rows[entry]]
    for entry in range(len(rows)):
        entry_grads[entry] *= np.float32(1) if weights.signed[entry] > 0 else np.float32(SLOPE)
    for entry in range(len(rows)):
        receiving[rows[entry]] += entry_grads[entry]
        sending[columns[entry]] += entry_grads[entry]


@inner
def node_scores_backward(
    lo: int,
    hi: int,
    width: Span,
    h: np.ndarray,
    score: np.ndarray,
    node_grads: np.ndarray,
    out: np.ndarray,
    block_sums: np.ndarray,
) -> None:
    """Adds the scores' share of the gradient in h to `out`, and writes each block's gradient in a and b."""
    size = len(width)
    for first in range(lo, hi, BLOCK):
        grad_a = grad_b = splat(width, 0.0)
        for row in range(first, min(first + BLOCK, hi)):
            values = load(width, h, row * size)
            receiving = item(node_grads, row)
            sending = item(node_grads, len(h) + row)
            grad_h = load(width, score, 0) * receiving + load(width, out, row * size)
            store(out, row * size, load(width, score, size) * sending + grad_h)
            grad_a = values * receiving + grad_a
            grad_b = values * sending + grad_b
        store(block_sums, first // BLOCK * 2 * size, grad_a)
        store(block_sums, (first // BLOCK * 2 + 1) * size, grad_b)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Sparse, h: Tensor, score: Tensor, key: int, p: float) -> Tensor:
        ctx.edges = edges
        ctx.weights = Weights(*np.empty((2, len(edges.rows)), np.float32))
        out = torch.empty_like(h)
        forward(edges, array(h), array(score), key=key, p=p, weights=ctx.weights, out=out.numpy())
        ctx.save_for_backward(h, score)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        h, score = ctx.saved_tensors
        grad_h = torch.empty_like(h)
        grad_score = backward(
            ctx.edges, array(h), array(score), weights=ctx.weights, grad=array(grad), out=grad_h.numpy()
        )
        return None, grad_h, torch.from_numpy(grad_score), None, None
