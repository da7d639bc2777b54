"""One GAT head: out_i = Σ_j dropout(softmax_j LeakyReLU(h_i · a + h_j · b)) h_j over row i's entries.

Most rows have few entries, so the loops run over all entries at once: a loop per row would mostly mispredict its end.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from . import masks
from .cores import BLOCK, blocks, over_rows
from .masks import keeps
from .simd import Span, array, dot, has_kernel, inner, item, load, padded, reordered, span, splat, store
from .sparse import Csr, Sparse

SLOPE = 0.2


class Weights(NamedTuple):
    """With room for every entry."""

    signed: np.ndarray  # the softmax, negated where LeakyReLU's input was negative
    kept: np.ndarray  # the softmax after dropout


def attend(edges: Sparse, h: Tensor, score: Tensor, p: float) -> Tensor:
    """h: (nodes, width). score: (2, width), the vectors a and b. p: the attention dropout."""
    key, width = masks.draw_key() if p else 0, h.shape[1]
    if has_kernel(h):
        if padded(width) == width:
            return _Attend.apply(edges, h.contiguous(), score, key, p)
        return _Attend.apply(edges, *(F.pad(one, (0, padded(width) - width)) for one in (h, score)), key, p)[:, :width]
    scores, per_node = h @ score.T, h.new_zeros(len(h))
    logits = F.leaky_relu(scores[edges.rows, 0] + scores[edges.columns, 1], SLOPE)
    top = per_node.scatter_reduce(0, edges.rows, logits.detach(), "amax", include_self=False)
    weights = (logits - top[edges.rows]).exp()
    weights = weights / per_node.index_add(0, edges.rows, weights)[edges.rows]
    weights = weights * masks.keep_mask(key, weights.shape, p, h.device) / (1 - p)
    return torch.zeros_like(h).index_add(0, edges.rows, weights[:, None] * h[edges.columns])


def forward(
    edges: Sparse, h: np.ndarray, score: np.ndarray, key: int, p: float, weights: Weights, out: np.ndarray
) -> None:
    """Fills `weights` and `out`. The width is a multiple of `LANES`."""
    scores, spare = np.empty((2, 2, len(h)), np.float32)
    over_rows(scores_of, len(h), span(h.shape[1]), h, score, scores)
    dropout = edges.numbers, key, masks.threshold(p), 1 / (1 - p)
    over_rows(softmax, len(h), edges.csr, edges.row_numbers, scores, dropout, spare, weights)
    (edges.thinned_into if p else edges.product_into)(out, h, weights.kept[: len(edges.rows)])


def backward(
    edges: Sparse, h: np.ndarray, score: np.ndarray, weights: Weights, grad: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Writes the gradient in h to `out`, and returns that in `score`."""
    changes, totals = np.zeros(len(edges.rows), np.float32), np.zeros((3, len(h)), np.float32)
    sums = np.zeros((blocks(len(h)), *score.shape), np.float32)
    edges.thinned_into(out, grad, weights.kept[: len(changes)], transposed=True, dots=(h, changes))
    softmax_back(edges.csr, edges.row_numbers, weights, changes, totals)
    over_rows(scores_back, len(h), span(h.shape[1]), h, score, totals, out, sums)
    return sums.sum(0)


@inner
def scores_of(lo: int, hi: int, width: Span, h: np.ndarray, score: np.ndarray, out: np.ndarray) -> None:
    a, b = load(width, score, 0), load(width, score, len(width))
    for row in range(lo, hi):
        values = load(width, h, row * len(width))
        out[0, row], out[1, row] = dot(values, a), dot(values, b)


@inner
def _exp(x: np.ndarray) -> None:
    """In place, for x below 88, in a form that vectorizes: 2ᵏ times a series in the remainder."""
    f = np.float32
    for i in range(len(x)):
        t = f(-87) if x[i] < f(-87) else x[i]
        k = np.floor(t * f(1.44269504) + f(0.5))
        t = t - k * f(0.693359375) + k * f(2.12194440e-4)  # ln 2 in two parts, of which the first multiplies exactly
        y = f(1) + t * (f(1) + t * (f(1 / 2) + t * (f(1 / 6) + t * (f(1 / 24) + t * (f(1 / 120) + t * f(1 / 720))))))
        x[i] = y * np.int32((np.int32(k) + 127) << 23).view(np.float32)


@inner
def _any_large(scores: np.ndarray) -> bool:
    """Whether a softmax has to subtract its largest input."""
    large = False
    for i in range(scores.size):
        large |= abs(item(scores, i)) > np.float32(30)
    return large


@inner
def softmax(
    lo: int, hi: int, edges: Csr, rows: np.ndarray, scores: np.ndarray, dropout: tuple, spare: np.ndarray, out: Weights
) -> None:
    first, last = edges[0][lo], edges[0][hi]
    numbers, key, cut, gain = dropout
    rows, columns, numbers = rows[first:last].view(np.uint32), edges[1][first:last].view(np.uint32), numbers[first:last]
    signed, kept, tops, totals = out.signed[first:last], out.kept[first:last], spare[0], spare[1]
    tops[lo:hi], totals[lo:hi], receiving, sending = -np.inf, 0, scores[0], scores[1]
    for p in range(len(rows)):
        signed[p] = receiving[rows[p]] + sending[columns[p]]
    for p in range(len(rows)):
        kept[p] = max(signed[p], np.float32(SLOPE) * signed[p])
    if _any_large(scores):
        for p in range(len(rows)):
            tops[rows[p]] = max(tops[rows[p]], kept[p])
        for p in range(len(rows)):
            kept[p] -= tops[rows[p]]
    _exp(kept)
    for p in range(len(rows)):
        totals[rows[p]] += kept[p]
    for row in range(lo, hi):
        totals[np.uint64(row)] = np.float32(1) / totals[np.uint64(row)]
    for p in range(len(rows)):
        kept[p] *= totals[rows[p]]
    for p in range(len(rows)):
        signed[p] = kept[p] if signed[p] > 0 else -kept[p]
        kept[p] *= np.float32(gain) if keeps(0, numbers[p], key, cut) else np.float32(0)


@reordered
def softmax_back(edges: Csr, rows: np.ndarray, weights: Weights, changes: np.ndarray, totals: np.ndarray) -> None:
    """changes: each kept weight times the gradient in it. totals: the gradient in the scores, and a spare row."""
    receiving, sending, means = totals[0], totals[1], totals[2]
    rows, columns = rows.view(np.uint32), edges[1].view(np.uint32)  # numba checks a signed index for being negative
    for p in range(len(rows)):
        means[rows[p]] += changes[p]
    for p in range(len(rows)):
        changes[p] -= abs(weights.signed[p]) * means[rows[p]]
    for p in range(len(rows)):
        changes[p] *= np.float32(1) if weights.signed[p] > 0 else np.float32(SLOPE)
    for p in range(len(rows)):
        receiving[rows[p]] += changes[p]
        sending[columns[p]] += changes[p]


@inner
def scores_back(
    lo: int,
    hi: int,
    width: Span,
    h: np.ndarray,
    score: np.ndarray,
    totals: np.ndarray,
    out: np.ndarray,
    sums: np.ndarray,
) -> None:
    size = len(width)
    for first in range(lo, hi, BLOCK):
        for_a = for_b = splat(width, 0.0)
        for row in range(first, min(first + BLOCK, hi)):
            values, receiving, sending = load(width, h, row * size), item(totals, row), item(totals, len(h) + row)
            through = load(width, score, 0) * receiving + load(width, out, row * size)
            store(out, row * size, load(width, score, size) * sending + through)
            for_a, for_b = values * receiving + for_a, values * sending + for_b
        store(sums, first // BLOCK * 2 * size, for_a)
        store(sums, (first // BLOCK * 2 + 1) * size, for_b)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Sparse, h: Tensor, score: Tensor, key: int, p: float) -> Tensor:
        ctx.edges, ctx.weights, out = edges, Weights(*np.empty((2, len(edges.rows)), np.float32)), torch.empty_like(h)
        forward(edges, array(h), array(score), key, p, ctx.weights, out.numpy())
        ctx.save_for_backward(h, score)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        h, score = ctx.saved_tensors
        out = torch.empty_like(h)
        for_score = backward(ctx.edges, array(h), array(score), ctx.weights, array(grad), out.numpy())
        return None, out, torch.from_numpy(for_score), None, None
