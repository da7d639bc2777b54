"""Takes a step of gradient gating, without a tensor that has a row for each edge."""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .cores import over_rows
from .simd import (
    LANES,
    Span,
    array,
    expm1_of_negative,
    has_kernel,
    inlined,
    inner,
    item,
    load,
    span,
    splat,
    store,
    where_below,
)
from .sparse import Csr, Sparse

_WIDEST_CHUNK = 32  # the columns that are worked on at once


def gated_step(h: Tensor, update: Tensor, gate: Tensor, links: Sparse, power: int) -> Tensor:
    """Returns (1 − τ) ⊙ h + τ ⊙ ReLU(update), where all three tensors are (nodes, width).

    With g = ReLU(gate), τ_i is the tanh of the mean of |g_i − g_j|^power over node i's neighbours j. The mean is
    weighted by the links' values. A node without neighbours keeps its h.
    """
    if not all(has_kernel(x) and x.shape == h.shape for x in (h, update, gate)):
        return plain_gated_step(h, update, gate, links, power)
    width = h.shape[1]
    if width % LANES == 0:
        return _GatedStep.apply(h, update, gate, links, power)
    widened = [F.pad(x, (0, -width % LANES)) for x in (h, update, gate)]
    return _GatedStep.apply(*widened, links, power)[:, :width]


def plain_gated_step(h: Tensor, update: Tensor, gate: Tensor, links: Sparse, power: int) -> Tensor:
    """Does what `gated_step` does, on any device."""
    g = gate.relu()
    shares = links.values / links.row_sums()[links.rows]
    by_edge = shares[:, None] * (g[links.rows] - g[links.columns]).abs() ** power
    rate = torch.zeros_like(g).index_add(0, links.rows, by_edge).tanh()
    return h.lerp(update.relu(), rate)


@inlined
def _load_relu(chunk: Span, x: np.ndarray, offset: int) -> Any:
    values, zero = load(chunk, x, offset), splat(chunk, 0.0)
    return where_below(values, zero, zero, values)


@inner
def _forward_rows(
    lo: int, hi: int, chunk: Span, power: Span, links: Csr, inputs: tuple, rates: np.ndarray, out: np.ndarray
) -> None:
    """Writes τ to `rates`, and the result to `out`.

    Args:
        power: a tuple whose length is the exponent, so that numba unrolls the loop over it.
    """
    starts, columns, weights = links
    h, update, gate = inputs
    width = h.shape[1]
    zero = splat(chunk, 0.0)
    for row in range(lo, hi):
        total = weights[starts[row] : starts[row + 1]].sum()
        for left in range(0, width, len(chunk)):
            here = row * width + left
            own = _load_relu(chunk, gate, here)
            mean = zero
            for entry in range(item(starts, row), item(starts, row + 1)):
                difference = own - _load_relu(chunk, gate, item(columns, entry) * width + left)
                distance = where_below(difference, zero, zero - difference, difference)
                term = splat(chunk, item(weights, entry) / total)
                for _ in range(len(power)):
                    term = term * distance
                mean = mean + term
            # tanh(m) = −e / (e + 2), where e = exp(−2m) − 1.
            e = expm1_of_negative(chunk, mean * -2)
            rate = (zero - e) / (e + 2)
            before = load(chunk, h, here)
            store(rates, here, rate)
            store(out, here, (_load_relu(chunk, update, here) - before) * rate + before)


@inner
def _backward(
    chunk: Span, power: Span, links: Csr, inputs: tuple, rates: np.ndarray, grad: np.ndarray, grads: tuple
) -> None:
    """Writes `grad_h` and `grad_update`, and adds to `grad_gate`, which has to start at zero.

    Each edge adds a slope at both of its ends, which is why this runs on one thread.
    """
    starts, columns, weights = links
    h, update, gate = inputs
    grad_h, grad_update, grad_gate = grads
    width = h.shape[1]
    zero, one = splat(chunk, 0.0), splat(chunk, 1.0)
    for row in range(len(h)):
        total = weights[starts[row] : starts[row + 1]].sum()
        for left in range(0, width, len(chunk)):
            here = row * width + left
            gradient, rate, after = load(chunk, grad, here), load(chunk, rates, here), _load_relu(chunk, update, here)
            store(grad_h, here, gradient - gradient * rate)
            store(grad_update, here, where_below(zero, after, gradient * rate, zero))

            grad_mean = gradient * (after - load(chunk, h, here)) * (one - rate * rate)
            own = _load_relu(chunk, gate, here)
            own_slope = zero
            for entry in range(item(starts, row), item(starts, row + 1)):
                there = item(columns, entry) * width + left
                other = _load_relu(chunk, gate, there)
                sign = where_below(own, other, zero - one, where_below(other, own, one, zero))
                slope = grad_mean * sign * (len(power) * item(weights, entry) / total)
                for _ in range(len(power) - 1):
                    slope = slope * (own - other) * sign
                own_slope = own_slope + slope
                store(grad_gate, there, load(chunk, grad_gate, there) - where_below(zero, other, slope, zero))
            store(grad_gate, here, load(chunk, grad_gate, here) + where_below(zero, own, own_slope, zero))


class _GatedStep(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: Tensor, update: Tensor, gate: Tensor, links: Sparse, power: int) -> Tensor:
        ctx.arguments = span(math.gcd(h.shape[1], _WIDEST_CHUNK)), (0,) * power, links.csr
        rates, out = h.new_empty(h.shape), h.new_empty(h.shape)
        inputs = array(h), array(update), array(gate)
        over_rows(_forward_rows, len(h), *ctx.arguments, inputs, rates.numpy(), out.numpy())
        ctx.save_for_backward(h, update, gate, rates)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, rates = map(array, ctx.saved_tensors)
        grads = grad.new_empty(grad.shape), grad.new_empty(grad.shape), grad.new_zeros(grad.shape)
        _backward(*ctx.arguments, tuple(inputs), rates, array(grad), tuple(map(array, grads)))
        return *grads, None, None
