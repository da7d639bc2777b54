"""Computes the products of differentiable group normalization, each in one pass over the nodes.

Throughout, x is (nodes, width), the nodes' shares in the groups are (groups, nodes), and a table is (groups, width).
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .cores import BLOCK, blocks, over_rows
from .simd import LANES, Span, array, dot, has_kernel, inlined, inner, item, load, span, splat, store

_WIDEST_CHUNK = 64  # the columns that are worked on at once


def deviation_sums(x: Tensor, centre: Tensor, shares: Tensor, shares_of_squares: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the tables `shares @ d` and `shares_of_squares @ d²`, where d = x − centre.

    No gradient flows to the centre.
    """
    assert (centre.shape, shares.shape[1], shares_of_squares.shape[1]) == (x.shape[1:], len(x), len(x))
    if _suits_kernels(x, centre, shares, shares_of_squares):
        return _DeviationSums.apply(x, centre, shares, shares_of_squares)
    d = x - centre.detach()
    return shares @ d, shares_of_squares @ (d * d)


def scaled_and_shifted(x: Tensor, shares: Tensor, gains: Tensor, shift: Tensor) -> Tensor:
    """Returns x ⊙ (sharesᵀ @ gains) + shift, for a table of gains and a shift for each column."""
    assert (shares.shape, gains.shape[1:], shift.shape) == ((len(gains), len(x)), x.shape[1:], x.shape[1:])
    if _suits_kernels(x, shares, gains, shift):
        return _ScaledAndShifted.apply(x, shares, gains, shift)
    return (x * (shares.T @ gains)).add_(shift)


def _suits_kernels(x: Tensor, *others: Tensor) -> bool:
    return x.shape[1] % LANES == 0 and all(map(has_kernel, (x, *others)))


def _chunk_of(x: Tensor) -> Span:
    return span(math.gcd(x.shape[1], _WIDEST_CHUNK))


# The next three functions work on one node, `row`, and on the chunk of columns that starts at `left`.


@inlined
def _mix_of_groups(chunk: Span, shares: np.ndarray, table: np.ndarray, row: int, left: int) -> Any:
    """Returns the node's part of sharesᵀ @ table."""
    nodes, width = shares.shape[1], table.shape[1]
    total = splat(chunk, 0.0)
    for group in range(len(shares)):
        total = load(chunk, table, group * width + left) * item(shares, group * nodes + row) + total
    return total


@inlined
def _add_to_group_sums(chunk: Span, shares: np.ndarray, values: Any, row: int, left: int, tables: np.ndarray) -> None:
    """Adds the node's term of shares @ values to the table of its block."""
    nodes = shares.shape[1]
    _, groups, width = tables.shape
    for group in range(groups):
        offset = (row // BLOCK * groups + group) * width + left
        store(tables, offset, values * item(shares, group * nodes + row) + load(chunk, tables, offset))


@inlined
def _add_to_node_column(chunk: Span, table: np.ndarray, values: Any, row: int, left: int, out: np.ndarray) -> None:
    """Adds the chunk's part of table @ values to the node's column of `out`."""
    groups, width = table.shape
    for group in range(groups):
        out[group, row] += dot(values, load(chunk, table, group * width + left))


@inner
def _sums_forward(lo: int, hi: int, chunk: Span, inputs: tuple, sums: np.ndarray, square_sums: np.ndarray) -> None:
    x, centre, shares, shares_of_squares = inputs
    width = x.shape[1]
    for row in range(lo, hi):
        for left in range(0, width, len(chunk)):
            d = load(chunk, x, row * width + left) - load(chunk, centre, left)
            _add_to_group_sums(chunk, shares, d, row, left, sums)
            _add_to_group_sums(chunk, shares_of_squares, d * d, row, left, square_sums)


@inner
def _sums_backward(lo: int, hi: int, chunk: Span, inputs: tuple, output_grads: tuple, grads: tuple) -> None:
    x, centre, shares, shares_of_squares = inputs
    grad_sums, grad_square_sums = output_grads
    grad_x, grad_shares, grad_shares_of_squares = grads
    width = x.shape[1]
    for row in range(lo, hi):
        for left in range(0, width, len(chunk)):
            here = row * width + left
            d = load(chunk, x, here) - load(chunk, centre, left)
            grad_d = _mix_of_groups(chunk, shares, grad_sums, row, left)
            grad_square = _mix_of_groups(chunk, shares_of_squares, grad_square_sums, row, left)
            store(grad_x, here, grad_square * d * 2 + grad_d)
            _add_to_node_column(chunk, grad_sums, d, row, left, grad_shares)
            _add_to_node_column(chunk, grad_square_sums, d * d, row, left, grad_shares_of_squares)


@inner
def _scaling_forward(lo: int, hi: int, chunk: Span, inputs: tuple, shift: np.ndarray, out: np.ndarray) -> None:
    x, shares, gains = inputs
    width = x.shape[1]
    for row in range(lo, hi):
        for left in range(0, width, len(chunk)):
            here = row * width + left
            factors = _mix_of_groups(chunk, shares, gains, row, left)
            store(out, here, load(chunk, x, here) * factors + load(chunk, shift, left))


@inner
def _scaling_backward(lo: int, hi: int, chunk: Span, inputs: tuple, grad: np.ndarray, grads: tuple) -> None:
    x, shares, gains = inputs
    grad_x, grad_shares, grad_gains = grads
    width = x.shape[1]
    for row in range(lo, hi):
        for left in range(0, width, len(chunk)):
            here = row * width + left
            gradient = load(chunk, grad, here)
            store(grad_x, here, gradient * _mix_of_groups(chunk, shares, gains, row, left))
            grad_factors = gradient * load(chunk, x, here)
            _add_to_node_column(chunk, gains, grad_factors, row, left, grad_shares)
            _add_to_group_sums(chunk, shares, grad_factors, row, left, grad_gains)


def _arrays(*tensors: Tensor) -> tuple[np.ndarray, ...]:
    return tuple(map(array, tensors))


def _tables_by_block(x: Tensor, shares: Tensor) -> Tensor:
    """Returns a table of zeros for each block of nodes."""
    return x.new_zeros(blocks(len(x)), len(shares), x.shape[1])


class _DeviationSums(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, centre: Tensor, shares: Tensor, shares_of_squares: Tensor
    ) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(x, centre, shares, shares_of_squares)
        sums, square_sums = _tables_by_block(x, shares), _tables_by_block(x, shares_of_squares)
        inputs = _arrays(x, centre, shares, shares_of_squares)
        over_rows(_sums_forward, len(x), _chunk_of(x), inputs, sums.numpy(), square_sums.numpy())
        return sums.sum(0), square_sums.sum(0)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *output_grads: Tensor) -> tuple[Tensor | None, ...]:
        x, _, shares, shares_of_squares = ctx.saved_tensors
        grad_x = x.new_empty(x.shape)
        grad_shares, grad_shares_of_squares = x.new_zeros(shares.shape), x.new_zeros(shares_of_squares.shape)
        grads = _arrays(grad_x, grad_shares, grad_shares_of_squares)
        over_rows(_sums_backward, len(x), _chunk_of(x), _arrays(*ctx.saved_tensors), _arrays(*output_grads), grads)
        return grad_x, None, grad_shares, grad_shares_of_squares


class _ScaledAndShifted(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, shares: Tensor, gains: Tensor, shift: Tensor) -> Tensor:
        ctx.save_for_backward(x, shares, gains)
        out = x.new_empty(x.shape)
        over_rows(_scaling_forward, len(x), _chunk_of(x), _arrays(x, shares, gains), array(shift), out.numpy())
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        x, shares, _ = ctx.saved_tensors
        grad_x, grad_shares, grad_gains = (
            x.new_empty(x.shape),
            x.new_zeros(shares.shape),
            _tables_by_block(x, shares),
        )
        grads = _arrays(grad_x, grad_shares, grad_gains)
        over_rows(_scaling_backward, len(x), _chunk_of(x), _arrays(*ctx.saved_tensors), array(grad), grads)
        return grad_x, grad_shares, grad_gains.sum(0), grad.sum(0)
