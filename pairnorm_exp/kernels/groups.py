"""Computes the products of differentiable group normalization, each in one pass over the nodes.

Throughout, x is (nodes, width), a matrix of weights is (groups, nodes), and a table is (groups, width).
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .cores import BLOCK, blocks, over_rows
from .simd import LANES, Span, array, dot, has_kernel, inlined, inner, item, load, span, splat, store

_WIDEST_CHUNK = 64  # the columns that are worked on at once


def deviation_sums(x: Tensor, centre: Tensor, weights: Tensor, square_weights: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the tables `weights @ d` and `square_weights @ d²`, where d = x − centre. The centre is a constant."""
    if _suits_kernels(x, weights):
        return _DeviationSums.apply(x, centre, weights, square_weights)
    d = x - centre.detach()
    return weights @ d, square_weights @ (d * d)


def scaled_and_shifted(x: Tensor, weights: Tensor, gains: Tensor, shift: Tensor) -> Tensor:
    """Returns x ⊙ (weightsᵀ @ gains) + shift, for a table of gains and a shift for each column."""
    if _suits_kernels(x, weights, gains, shift):
        return _ScaledAndShifted.apply(x, weights, gains, shift)
    return (x * (weights.T @ gains)).add_(shift)


def _suits_kernels(x: Tensor, *others: Tensor) -> bool:
    return x.shape[1] % LANES == 0 and all(map(has_kernel, (x, *others)))


def _chunk_of(x: Tensor) -> Span:
    return span(math.gcd(x.shape[1], _WIDEST_CHUNK))


# The next three functions work on one node, `row`, and on the chunk of columns that starts at `left`.


@inlined
def _mixed(chunk: Span, weights: np.ndarray, table: np.ndarray, row: int, left: int) -> Any:
    """Returns the node's part of weightsᵀ @ table."""
    nodes, width = weights.shape[1], table.shape[1]
    total = splat(chunk, 0.0)
    for group in range(len(weights)):
        total = load(chunk, table, group * width + left) * item(weights, group * nodes + row) + total
    return total


@inlined
def _add_weighted(chunk: Span, weights: np.ndarray, values: Any, row: int, left: int, tables: np.ndarray) -> None:
    """Adds the node's term of weights @ values to the table of its block."""
    nodes = weights.shape[1]
    _, groups, width = tables.shape
    for group in range(groups):
        offset = (row // BLOCK * groups + group) * width + left
        store(tables, offset, values * item(weights, group * nodes + row) + load(chunk, tables, offset))


@inlined
def _add_dots(chunk: Span, table: np.ndarray, values: Any, row: int, left: int, out: np.ndarray) -> None:
    """Adds the chunk's part of table @ values to the node's column of `out`."""
    groups, width = table.shape
    for group in range(groups):
        out[group, row] += dot(values, load(chunk, table, group * width + left))


@inner
def _sums_forward(lo: int, hi: int, chunk: Span, inputs: tuple, sums: np.ndarray, square_sums: np.ndarray) -> None:
    x, centre, weights, square_weights = inputs
    width = x.shape[1]
    for row in range(lo, hi):
        for left in range(0, width, len(chunk)):
            d = load(chunk, x, row * width + left) - load(chunk, centre, left)
            _add_weighted(chunk, weights, d, row, left, sums)
            _add_weighted(chunk, square_weights, d * d, row, left, square_sums)


@inner
def _sums_backward(lo: int, hi: int, chunk: Span, inputs: tuple, output_grads: tuple, grads: tuple) -> None:
    x, centre, weights, square_weights = inputs
    grad_sums, grad_square_sums = output_grads
    grad_x, grad_weights, grad_square_weights = grads
    width = x.shape[1]
    for row in range(lo, hi):
        for left in range(0, width, len(chunk)):
            here = row * width + left
            d = load(chunk, x, here) - load(chunk, centre, left)
            grad_d = _mixed(chunk, weights, grad_sums, row, left)
            grad_square = _mixed(chunk, square_weights, grad_square_sums, row, left)
            store(grad_x, here, grad_square * d * 2 + grad_d)
            _add_dots(chunk, grad_sums, d, row, left, grad_weights)
            _add_dots(chunk, grad_square_sums, d * d, row, left, grad_square_weights)


@inner
def _scaling_forward(lo: int, hi: int, chunk: Span, inputs: tuple, shift: np.ndarray, out: np.ndarray) -> None:
    x, weights, gains = inputs
    width = x.shape[1]
    for row in range(lo, hi):
        for left in range(0, width, len(chunk)):
            here = row * width + left
            factors = _mixed(chunk, weights, gains, row, left)
            store(out, here, load(chunk, x, here) * factors + load(chunk, shift, left))


@inner
def _scaling_backward(lo: int, hi: int, chunk: Span, inputs: tuple, grad: np.ndarray, grads: tuple) -> None:
    x, weights, gains = inputs
    grad_x, grad_weights, grad_gains = grads
    width = x.shape[1]
    for row in range(lo, hi):
        for left in range(0, width, len(chunk)):
            here = row * width + left
            gradient = load(chunk, grad, here)
            store(grad_x, here, gradient * _mixed(chunk, weights, gains, row, left))
            grad_factors = gradient * load(chunk, x, here)
            _add_dots(chunk, gains, grad_factors, row, left, grad_weights)
            _add_weighted(chunk, weights, grad_factors, row, left, grad_gains)


def _arrays(*tensors: Tensor) -> tuple[np.ndarray, ...]:
    return tuple(map(array, tensors))


def _tables_by_block(x: Tensor, weights: Tensor) -> Tensor:
    """Returns a table of zeros for each block of nodes."""
    return x.new_zeros(blocks(len(x)), len(weights), x.shape[1])


class _DeviationSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, centre: Tensor, weights: Tensor, square_weights: Tensor) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(x, centre, weights, square_weights)
        sums, square_sums = _tables_by_block(x, weights), _tables_by_block(x, square_weights)
        inputs = _arrays(x, centre, weights, square_weights)
        over_rows(_sums_forward, len(x), _chunk_of(x), inputs, sums.numpy(), square_sums.numpy())
        return sums.sum(0), square_sums.sum(0)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *output_grads: Tensor) -> tuple[Tensor | None, ...]:
        x, _, weights, square_weights = ctx.saved_tensors
        grad_x = x.new_empty(x.shape)
        grad_weights, grad_square_weights = x.new_zeros(weights.shape), x.new_zeros(square_weights.shape)
        grads = _arrays(grad_x, grad_weights, grad_square_weights)
        over_rows(_sums_backward, len(x), _chunk_of(x), _arrays(*ctx.saved_tensors), _arrays(*output_grads), grads)
        return grad_x, None, grad_weights, grad_square_weights


class _ScaledAndShifted(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor, gains: Tensor, shift: Tensor) -> Tensor:
        ctx.save_for_backward(x, weights, gains)
        out = x.new_empty(x.shape)
        over_rows(_scaling_forward, len(x), _chunk_of(x), _arrays(x, weights, gains), array(shift), out.numpy())
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        x, weights, _ = ctx.saved_tensors
        grad_x, grad_weights, grad_gains = (
            x.new_empty(x.shape),
            x.new_zeros(weights.shape),
            _tables_by_block(x, weights),
        )
        grads = _arrays(grad_x, grad_weights, grad_gains)
        over_rows(_scaling_backward, len(x), _chunk_of(x), _arrays(*ctx.saved_tensors), array(grad), grads)
        return grad_x, grad_weights, grad_gains.sum(0), grad.sum(0)
