"""Measures how much each node differs from its neighbours, without a tensor that has a row for each edge."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .simd import Span, array, has_kernel, inner
from .sparse import Csr, Sparse


def mean_difference(x: Tensor, links: Sparse, power: int) -> Tensor:
    """Returns the mean of |x_i − x_j|^power over each node's neighbours j, for x: (nodes, width).

    The mean is weighted by the links' values. A node without neighbours gets 0.
    """
    return _MeanDifference.apply(x, links, power) if has_kernel(x) else plain_mean_difference(x, links, power)


def plain_mean_difference(x: Tensor, links: Sparse, power: int) -> Tensor:
    """Does what `mean_difference` does, on any device."""
    shares = links.values / links.row_sums()[links.rows]
    by_edge = shares[:, None] * (x[links.rows] - x[links.columns]).abs() ** power
    return torch.zeros_like(x).index_add(0, links.rows, by_edge)


@inner
def _forward(x: np.ndarray, links: Csr, power: Span, out: np.ndarray) -> None:
    """Adds the means to `out`. The power comes as a tuple of that length, so that numba knows it when it compiles."""
    starts, columns, weights = links
    for i in range(len(x)):
        total = weights[starts[i] : starts[i + 1]].sum()
        for entry in range(starts[i], starts[i + 1]):
            own, other, sums = x[i], x[columns[entry]], out[i]
            share = weights[entry] / total
            for k in range(len(own)):
                term = share
                for _ in range(len(power)):
                    term *= abs(own[k] - other[k])
                sums[k] += term


@inner
def _backward(x: np.ndarray, links: Csr, power: Span, grad: np.ndarray, out: np.ndarray) -> None:
    """Adds the gradient to `out`. Each edge passes one slope to both its ends, with opposite signs."""
    starts, columns, weights = links
    for i in range(len(x)):
        total = weights[starts[i] : starts[i + 1]].sum()
        for entry in range(starts[i], starts[i + 1]):
            own, other, own_grad = x[i], x[columns[entry]], grad[i]
            own_sums, other_sums = out[i], out[columns[entry]]
            share = np.float32(len(power)) * weights[entry] / total
            for k in range(len(own)):
                difference = own[k] - other[k]
                slope = share * own_grad[k] * (np.float32(difference > 0) - np.float32(difference < 0))
                for _ in range(len(power) - 1):
                    slope *= abs(difference)
                own_sums[k] += slope
                other_sums[k] -= slope


class _MeanDifference(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, links: Sparse, power: int) -> Tensor:
        ctx.save_for_backward(x)
        ctx.arguments = links.csr, (0,) * power  # numba compiles a tuple's length in, and unrolls the products
        out = x.new_zeros(x.shape)
        _forward(array(x), *ctx.arguments, out.numpy())
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        [x] = ctx.saved_tensors
        out = x.new_zeros(x.shape)
        _backward(array(x), *ctx.arguments, array(grad), out.numpy())
        return out, None, None
