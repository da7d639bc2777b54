"""Multiplies dense matrices whose product has few columns, up to twice as fast as torch does."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .cores import over_columns
from .simd import LANES, Span, array, has_kernel, inner, item, load, span, splat, store

# The most columns of one pass. Four rows of sums then fill half of the vector registers. No result depends on it.
_CHUNK = 64 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 16
_WIDEST = 128  # columns of a product. A wider one is left to torch
_LAYER_WIDTHS = {64, 128}  # for both sides of a layer's weights. Larger ones do not stay in the L1 cache
# A sum is taken in panels of so many terms. In a transposed matrix each term comes from another place in memory, and
# the processor reads ahead in only a few places at once.
_PANEL = 4096
_TRANSPOSED_PANEL = 16


def affine(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Returns x @ weight + bias for x: (nodes, width). It is differentiable."""
    has_layer_widths = all(side in _LAYER_WIDTHS for side in weight.shape)
    if has_layer_widths and x.shape[1:] == weight.shape[:1] and has_kernel(x) and has_kernel(weight):
        return _Affine.apply(x, weight, bias)
    return x @ weight if bias is None else x @ weight + bias


def product_into(out: np.ndarray, a: np.ndarray, b: np.ndarray, bias: np.ndarray | None = None) -> None:
    """Writes a @ b + bias to `out`. All are float32 and contiguous, except that `a` may be a transposed view."""
    terms, width = b.shape
    if bias is None:
        bias = np.zeros(width, np.float32)
    assert (a.shape[1], out.shape, bias.shape) == (terms, (len(a), width), (width,))
    assert all(matrix.dtype == np.float32 for matrix in (out, a, b, bias))
    assert (a.flags.c_contiguous or a.T.flags.c_contiguous) and b.flags.c_contiguous and out.flags.c_contiguous
    if width > _WIDEST or width % LANES or not terms:
        torch.addmm(torch.from_numpy(bias), torch.from_numpy(a), torch.from_numpy(b), out=torch.from_numpy(out))
        return
    if a.flags.c_contiguous:
        steps, panel = (terms, 1), _PANEL
    else:
        a, steps, panel = a.T, (1, len(a)), _TRANSPOSED_PANEL
    chunk = span(math.gcd(width, _CHUNK))
    # The cores share out the groups of four rows. Each counts as a column of work, with a row for every few terms.
    row_groups = math.ceil(len(out) / 4)
    over_columns(_multiply, row_groups, terms // _TRANSPOSED_PANEL, chunk, a, steps, panel, b, bias, out)


@inner
def _multiply(
    lo: int,
    hi: int,
    chunk: Span,
    a: np.ndarray,
    steps: tuple[int, int],
    panel: int,
    b: np.ndarray,
    bias: np.ndarray,
    out: np.ndarray,
) -> None:
    """Writes a @ b + bias to `out`, four rows at a time. `lo` and `hi` count these groups of rows.

    Args:
        steps: how far apart in memory the rows of `a` are, and the terms within a row.
    """
    row_step, term_step = steps
    terms, width = b.shape
    last = len(out) - 1
    for start in range(0, terms, panel):
        for first in range(4 * lo, 4 * hi, 4):
            # If fewer than four rows remain, the last one is computed more than once.
            second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
            for left in range(0, width, len(chunk)):
                sum0 = sum1 = sum2 = sum3 = splat(chunk, 0.0)
                for k in range(start, min(start + panel, terms)):
                    row_of_b = load(chunk, b, k * width + left)
                    sum0 = row_of_b * item(a, first * row_step + k * term_step) + sum0
                    sum1 = row_of_b * item(a, second * row_step + k * term_step) + sum1
                    sum2 = row_of_b * item(a, third * row_step + k * term_step) + sum2
                    sum3 = row_of_b * item(a, fourth * row_step + k * term_step) + sum3
                if start == 0:
                    shift = load(chunk, bias, left)
                    sum0, sum1, sum2, sum3 = sum0 + shift, sum1 + shift, sum2 + shift, sum3 + shift
                else:
                    sum0 = sum0 + load(chunk, out, first * width + left)
                    sum1 = sum1 + load(chunk, out, second * width + left)
                    sum2 = sum2 + load(chunk, out, third * width + left)
                    sum3 = sum3 + load(chunk, out, fourth * width + left)
                store(out, first * width + left, sum0)
                store(out, second * width + left, sum1)
                store(out, third * width + left, sum2)
                store(out, fourth * width + left, sum3)


def _product(a: np.ndarray, b: np.ndarray, bias: np.ndarray | None = None) -> Tensor:
    out = torch.empty(len(a), b.shape[1], dtype=torch.float32)
    product_into(out.numpy(), a, b, bias)
    return out


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(array(x), array(weight), None if bias is None else array(bias))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        needs_x, _, needs_bias = ctx.needs_input_grad
        grad_x = _product(array(grad), array(weight.T)) if needs_x else None
        grad_weight = _product(array(x).T, array(grad))
        grad_bias = grad.sum(0) if needs_bias else None
        return grad_x, grad_weight, grad_bias
