"""PairNorm, activation, dropout and the next layer's weights in one pass over the rows; each is optional.

After ReLU and dropout four values in five are zero, so the product with the weights, and both its
gradients, visit the non-zeros only.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from . import NO_NORM, ROW_FACTOR, SHARED_FACTOR
from .masks import keeps
from .simd import Span, array, dot, fma, inner, item, load, nonzero_bits, reordered, serial, span, splat, store
from .threads import BLOCK_ROWS, Pool, for_blocks, pool

IDENTITY, RELU, ELU = range(3)
FUSED_WIDTH = 64  # a row fills one mask word and half of AVX2's registers
_ROW = span(FUSED_WIDTH)
_NO_WEIGHT = np.zeros((0, 0), np.float32)

Centred = tuple[np.ndarray, np.ndarray, np.ndarray]  # x, its column means, each row's 1 / √(ε + ·)


class Recipe(NamedTuple):
    norm: int
    scale: float
    eps: float
    activation: int
    key: int
    cut: int
    gain: float  # 1 / (1 - p)


def pointwise(x: Tensor, recipe: Recipe, weight: Tensor | None = None) -> Tensor:
    """x: (nodes, width), float32 on the CPU. The result is multiplied by `weight`, if given."""
    if weight is None or (recipe.activation == RELU and x.shape[1:] * 2 == weight.shape == (FUSED_WIDTH,) * 2):
        return _Pointwise.apply(x, recipe, weight)
    return _Pointwise.apply(x, recipe, None) @ weight


@reordered
def _expm1(x: np.float32) -> np.float32:
    """eˣ − 1 for x ≤ 0 in a form that vectorizes: a series at x / 32, then five doublings."""
    f = np.float32
    t = (x if x > f(-17) else f(-17)) * f(1 / 32)
    y = t * (f(1) + t * (f(1 / 2) + t * (f(1 / 6) + t * (f(1 / 24) + t * (f(1 / 120) + t * f(1 / 720))))))
    for _ in range(5):
        y *= y + f(2)
    return y


@reordered
def _column_sums(lo: int, hi: int, x: np.ndarray, block_sums: np.ndarray) -> None:
    sums = block_sums[lo // BLOCK_ROWS]
    for row in range(lo, hi):
        values = x[row]
        for j in range(len(values)):
            sums[j] += values[j]


@reordered
def _squares(lo: int, hi: int, centred: Centred) -> None:
    x, mean, out = centred
    for row in range(lo, hi):
        total, values = np.float32(0), x[row]
        for j in range(len(values)):
            total += (values[j] - mean[j]) * (values[j] - mean[j])
        out[row] = total


@reordered
def _mean_of_sums(sums: np.ndarray, count: int, out: np.ndarray) -> None:
    for j in range(sums.shape[1]):
        total = 0.0
        for block in range(len(sums)):
            total += sums[block, j]
        out[j] = total / count


@reordered
def _factors(squares: np.ndarray, r: Recipe) -> None:
    """Turns squared lengths into 1 / √(ε + ·), in place."""
    if r.norm == SHARED_FACTOR:
        total = 0.0
        for i in range(len(squares)):
            total += squares[i]
        squares.fill(total / len(squares))
    for i in range(len(squares)):
        squares[i] = np.float32(1) / np.sqrt(np.float32(r.eps) + squares[i])


@inner
def _project(width: Span, h: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    for at in range(0, h.size, FUSED_WIDTH):
        bits, sums = nonzero_bits(load(width, h, at)), splat(width, 0.0)
        while bits:
            k = np.int64(trailing_zeros(bits))
            bits &= bits - np.uint64(1)
            sums = fma(splat(width, item(h, at + k)), load(width, weight, k * FUSED_WIDTH), sums)
        store(out, at, sums)


@inner
def _project_back(
    width: Span, h: np.ndarray, weight: np.ndarray, grad: np.ndarray, for_h: np.ndarray, for_weight: np.ndarray
) -> None:
    """Where h is zero, so is the gate that follows; `for_h` is left at zero there."""
    for row in range(len(h)):
        at = row * FUSED_WIDTH
        bits, g = nonzero_bits(load(width, h, at)), load(width, grad, at)
        store(for_h, at, splat(width, 0.0))
        while bits:
            k = trailing_zeros(bits)
            bits &= bits - np.uint64(1)
            place = np.int64(k) * FUSED_WIDTH
            for_h[row, k] = dot(g, load(width, weight, place))
            store(for_weight, place, fma(splat(width, h[row, k]), g, load(width, for_weight, place)))


@reordered
def _output(lo: int, hi: int, centred: Centred, r: Recipe, h: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    x, mean, factors = centred
    zero, width, gain = np.float32(0), x.shape[1], np.float32(r.gain)
    floor = zero if r.activation == RELU else np.float32(-np.inf)
    for row in range(lo, hi):
        factor, values, result = np.float32(r.scale) * factors[row], x[row], h[row]
        if r.activation == ELU:
            for j in range(width):
                value = (values[j] - mean[j]) * factor
                result[j] = _expm1(value) if value < zero else value
        else:
            for j in range(width):
                value = (values[j] - mean[j]) * factor
                result[j] = floor if value < floor else value
        if r.cut:
            for j in range(width):
                result[j] *= gain if keeps(row * width, j, r.key, r.cut) else zero
    if len(weight):
        _project(_ROW, h[lo:hi], weight, out[lo:hi])


@serial
def _forward(threads: Pool, centred: Centred, r: Recipe, h: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    x, mean, factors = centred
    if r.norm != NO_NORM:
        sums = np.zeros((len(x) // BLOCK_ROWS + 1, x.shape[1]), np.float32)
        for_blocks(threads, len(x), _column_sums, (x, sums))
        _mean_of_sums(sums, len(x), mean)
        for_blocks(threads, len(x), _squares, (centred,))
        _factors(factors, r)
    for_blocks(threads, len(x), _output, (centred, r, h, weight, out))


@reordered
def _gate(lo: int, hi: int, centred: Centred, r: Recipe, saved: tuple, out: np.ndarray, block_sums: np.ndarray) -> None:
    """The gradient up to the centring. A block's sums are its column sums, then Σ gradient · centred."""
    x, mean, factors = centred
    h, weight, grad, for_weight = saved
    one, zero, width, gain = np.float32(1), np.float32(0), x.shape[1], np.float32(r.gain)
    sums, keep = block_sums[lo // BLOCK_ROWS], one / gain
    if len(weight):
        _project_back(_ROW, h[lo:hi], weight, grad[lo:hi], out[lo:hi], for_weight[lo // BLOCK_ROWS])
    for row in range(lo, hi):
        values, outputs, given, result = x[row], h[row], grad[row], out[row]
        if r.activation != RELU:
            bend = keep if r.activation == ELU else zero  # below zero, ELU's slope is its value plus one
            for j in range(width):
                slope = one + bend * outputs[j] if outputs[j] < zero else one
                result[j] = given[j] * (slope if keeps(row * width, j, r.key, r.cut) else zero)
        elif not len(weight):
            for j in range(width):
                result[j] = given[j] * (one if outputs[j] > zero else zero)
        factor, along = np.float32(r.scale) * factors[row] * gain, zero
        if r.norm != NO_NORM:
            for j in range(width):
                along += result[j] * (values[j] - mean[j])
        along *= factor * factors[row] * factors[row]
        own = along if r.norm == ROW_FACTOR else zero
        sums[width] += along - own
        for j in range(width):
            value = result[j] * factor - own * (values[j] - mean[j])
            result[j] = value
            sums[j] += value


@reordered
def _uncentre(lo: int, hi: int, centred: Centred, means: np.ndarray, out: np.ndarray) -> None:
    x, mean, _ = centred
    along = means[x.shape[1]]
    for row in range(lo, hi):
        values, result = x[row], out[row]
        if along == 0:
            for j in range(len(values)):
                result[j] -= means[j]
        else:
            for j in range(len(values)):
                result[j] -= means[j] + along * (values[j] - mean[j])


@serial
def _backward(threads: Pool, centred: Centred, r: Recipe, saved: tuple, out: np.ndarray) -> None:
    sums = np.zeros((len(out) // BLOCK_ROWS + 1, out.shape[1] + 1), np.float32)
    for_blocks(threads, len(out), _gate, (centred, r, saved, out, sums))
    if r.norm != NO_NORM:
        means = np.empty(sums.shape[1], np.float32)
        _mean_of_sums(sums, len(out), means)
        for_blocks(threads, len(out), _uncentre, (centred, means, out))


class _Pointwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, recipe: Recipe, weight: Tensor | None) -> Tensor:
        h = x.new_empty(x.shape)
        out, matrix = (h, _NO_WEIGHT) if weight is None else (x.new_empty(x.shape), array(weight))
        ctx.recipe, ctx.statistics = recipe, (np.zeros(x.shape[1], np.float32), np.ones(len(x), np.float32))
        _forward(pool(), (array(x), *ctx.statistics), recipe, h.numpy(), matrix, out.numpy())
        ctx.save_for_backward(x, h, weight)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor | None]:
        x, h, weight = ctx.saved_tensors
        matrix = _NO_WEIGHT if weight is None else array(weight)
        out, for_weight = x.new_empty(x.shape), x.new_zeros(len(x) // BLOCK_ROWS + 1, *matrix.shape)
        saved = (array(h), matrix, array(grad), for_weight.numpy())
        _backward(pool(), (array(x), *ctx.statistics), ctx.recipe, saved, out.numpy())
        return out, None, None if weight is None else for_weight.sum(0)
