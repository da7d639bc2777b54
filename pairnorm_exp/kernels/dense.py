"""Multiplies a tall matrix by small weights, for which torch's product may take twice as long."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .cores import BLOCK, blocks, over_rows
from .simd import TILE, Span, array, has_kernel, inner, item, load, span, splat, store

# The columns of one pass. Four rows of sums then fill half of the vector registers. No result depends on it.
_CHUNK = span(64 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 16)
_WIDTHS = {64, 128}  # for both sides of the weights. Larger ones do not stay in the first cache


def affine(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Returns x @ weight + bias for x: (nodes, width). It is differentiable."""
    if set(weight.shape) <= _WIDTHS and x.shape[1:] == weight.shape[:1] and has_kernel(x) and has_kernel(weight):
        return _Affine.apply(x, weight, bias)
    return x @ weight if bias is None else x @ weight + bias


@inner
def _multiply_rows(
    lo: int, hi: int, chunk: Span, x: np.ndarray, weight: np.ndarray, bias: np.ndarray, out: np.ndarray
) -> None:
    """Writes the rows from `lo` to before `hi` of x @ weight + bias to `out`, four at a time."""
    size, out_size = weight.shape
    for first in range(lo, hi, 4):
        # At the end, the last row stands in for those that are lacking.
        second, third, fourth = min(first + 1, hi - 1), min(first + 2, hi - 1), min(first + 3, hi - 1)
        for left in range(0, out_size, len(chunk)):
            a = b = c = d = splat(chunk, 0.0)
            for k in range(size):
                weight_row = load(chunk, weight, k * out_size + left)
                a = weight_row * item(x, first * size + k) + a
                b = weight_row * item(x, second * size + k) + b
                c = weight_row * item(x, third * size + k) + c
                d = weight_row * item(x, fourth * size + k) + d
            shift = load(chunk, bias, left)
            store(out, first * out_size + left, a + shift)
            store(out, second * out_size + left, b + shift)
            store(out, third * out_size + left, c + shift)
            store(out, fourth * out_size + left, d + shift)


@inner
def _add_weight_gradient(lo: int, hi: int, chunk: Span, x: np.ndarray, grad: np.ndarray, sums: np.ndarray) -> None:
    """Adds xᵀ @ grad to `sums`, which has one such matrix for each block of rows. It reads a tile at a time."""
    size, out_size = sums.shape[1:]
    for first in range(lo, hi, TILE):
        for k in range(0, size, 4):
            for left in range(0, out_size, len(chunk)):
                a = b = c = d = splat(chunk, 0.0)
                for row in range(first, min(first + TILE, hi)):
                    gradient = load(chunk, grad, row * out_size + left)
                    a = gradient * item(x, row * size + k) + a
                    b = gradient * item(x, row * size + k + 1) + b
                    c = gradient * item(x, row * size + k + 2) + c
                    d = gradient * item(x, row * size + k + 3) + d
                offset = (first // BLOCK * size + k) * out_size + left
                for part in (a, b, c, d):
                    store(sums, offset, load(chunk, sums, offset) + part)
                    offset += out_size


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    out = x.new_empty(len(x), weight.shape[1])
    if bias is None:
        bias = x.new_zeros(weight.shape[1])
    over_rows(_multiply_rows, len(x), _CHUNK, array(x), array(weight), array(bias), out.numpy())
    return out


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        needs_x, _, needs_bias = ctx.needs_input_grad
        sums = x.new_zeros(blocks(len(x)), *weight.shape)
        over_rows(_add_weight_gradient, len(x), _CHUNK, array(x), array(grad), sums.numpy())
        grad_x = _product(grad, weight.T) if needs_x else None
        grad_bias = grad.sum(0) if needs_bias else None
        return grad_x, sums.sum(0), grad_bias
