"""PairNorm, activation, a skip connection, dropout and the next layer's weights in one pass; each is optional.

After ReLU and dropout four values in five are zero, so the product with the weights, and both its gradients, visit the
non-zeros only. The backward pass works the activations out again, which is cheaper than to have kept them.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from . import NO_NORM, ROW_FACTOR, SHARED_FACTOR
from .cores import BLOCK, blocks, over_rows
from .masks import kept
from .simd import (
    LANES,
    ROUNDER,
    TILE,
    Span,
    array,
    dot,
    inlined,
    inner,
    item,
    load,
    nonzero_bits,
    power_of_two,
    scratch,
    serial,
    span,
    splat,
    store,
    where_below,
)

IDENTITY, RELU, ELU = range(3)
_WIDEST_NORM = 256
_ONE = span(1)
NO_ROWS, ALL_ROWS = np.zeros((0, 0), np.float32), np.zeros(0, np.bool_)

Centred = tuple[np.ndarray, np.ndarray, np.ndarray]  # x, its column means, each row's scale / √(ε + ·)


class Recipe(NamedTuple):
    norm: int
    scale: float
    eps: float
    activation: int
    key: int
    cut: int
    gain: float  # 1 / (1 - p)


def fuses_norm(width: int) -> bool:
    return width % LANES == 0 and width <= _WIDEST_NORM


def fuses_product(*widths: int) -> bool:
    """A row's non-zeros must fit the bits of one word."""
    return all(width % LANES == 0 and width <= TILE for width in widths)


def pointwise(x: Tensor, recipe: Recipe, weight: Tensor | None = None) -> Tensor:
    """x: (nodes, width), float32 on the CPU. The result is multiplied by `weight`, if given."""
    if weight is not None:
        fused = fuses_product(*weight.shape)
        return _Pointwise.apply(x, recipe, weight) if fused else pointwise(x, recipe) @ weight
    if recipe.norm != NO_NORM:
        return _Pointwise.apply(x, recipe, None)
    flat = F.pad(x.flatten(), (0, -x.numel() % TILE)) if x.numel() % TILE else x  # rows matter only to a norm
    return _Pointwise.apply(flat.reshape(-1, TILE), recipe, None).flatten()[: x.numel()].view(x.shape)


def forward(
    x: np.ndarray,
    r: Recipe,
    weight: np.ndarray | None,
    out: np.ndarray,
    skip: np.ndarray = NO_ROWS,
    total: np.ndarray = NO_ROWS,
    wanted: np.ndarray = ALL_ROWS,
) -> Centred:
    """`skip` is added after the activation, and `total` receives that sum. Rows that are not wanted come out as 0."""
    width = span(x.shape[1])
    mean, factors = statistics(width, x, r)
    centred = x, mean, factors
    over_rows(forward_rows, len(x), width, span(out.shape[1]), centred, r, weight, out, skip, total, wanted)
    return centred


def backward(
    centred: Centred,
    r: Recipe,
    weight: np.ndarray | None,
    grad: np.ndarray,
    out: np.ndarray,
    for_weight: np.ndarray = NO_ROWS,
    skip: np.ndarray = NO_ROWS,
    carried: np.ndarray = NO_ROWS,
) -> None:
    """Writes the gradient in x to `out`.

    carried: on entry the gradient that later layers found in `total`, and on return that in `skip`.
    """
    rows, size = out.shape
    sums = np.zeros((blocks(rows), for_weight.size + size + 1), np.float32)
    over_rows(backward_rows, rows, span(size), span(grad.shape[1]), centred, r, weight, grad, out, skip, carried, sums)
    finish(span(size), centred, r, sums, for_weight, out)


@serial
def column_sums(width: Span, x: np.ndarray) -> np.ndarray:
    sums, part = np.zeros(len(width)), np.empty(len(width), np.float32)
    for first in range(0, len(x), TILE):
        total = splat(width, 0.0)
        for row in range(first, min(first + TILE, len(x))):
            total = total + load(width, x, row * len(width))
        store(part, 0, total)
        for j in range(len(width)):
            sums[j] += part[j]
    return sums


@serial
def statistics(width: Span, x: np.ndarray, r: Recipe) -> tuple[np.ndarray, np.ndarray]:
    mean, factors = np.zeros(len(width), np.float32), np.ones(len(x), np.float32)
    if r.norm == NO_NORM:
        return mean, factors
    sums, total = column_sums(width, x), 0.0
    for j in range(len(width)):
        mean[j] = sums[j] / len(x)
    centre = load(width, mean, 0)
    for row in range(len(x)):
        values = load(width, x, row * len(width)) - centre
        factors[row] = dot(values, values)
        total += factors[row]
    if r.norm == SHARED_FACTOR:
        factors.fill(total / len(x))
    for row in range(len(x)):
        factors[row] = np.float32(r.scale) / np.sqrt(np.float32(r.eps) + factors[row])
    return mean, factors


@inlined
def _activated(width: Span, x: Any, activation: int) -> Any:
    zero = splat(width, 0.0)
    if activation != ELU:
        return where_below(x, zero, zero, x) if activation == RELU else x
    # eˣ − 1 = 2ⁿ · (eᵗ − 1) + (2ⁿ − 1), with n the whole number nearest to x / ln 2, and a polynomial in the rest t.
    floor = splat(width, -17.0)
    t = where_below(x, floor, floor, x)
    shifted = t * 1.44269504 + ROUNDER
    t, power = (shifted - ROUNDER) * -0.69314718 + t, power_of_two(shifted)
    y = ((((t * 0.00836679 + 0.04187591) * t + 0.16666541) * t + 0.4999937) * t + 1) * t
    return where_below(x, zero, power * y + (power - 1), x)


@inlined
def _transpose(words: Any, count: int) -> None:
    """A square of bits, of which `count` rows are given: swaps the off-diagonal quarters of ever smaller squares."""
    for i in range(count, TILE):
        words[i] = 0
    half, low = TILE // 2, np.uint64(0xFFFFFFFF)
    for _ in range(6):
        for corner in range(0, TILE, 2 * half):
            for i in range(corner, corner + half):
                swapped = ((words[i] >> np.uint64(half)) ^ words[i + half]) & low
                words[i] ^= swapped << np.uint64(half)
                words[i + half] ^= swapped
        half //= 2
        low ^= low << np.uint64(half)


@inner
def forward_rows(
    lo: int,
    hi: int,
    width: Span,
    wide: Span,  # of `out`
    centred: Centred,
    r: Recipe,
    weight: np.ndarray | None,
    out: np.ndarray,
    skip: np.ndarray,
    total: np.ndarray,
    wanted: np.ndarray,
) -> None:
    x, mean, factors = centred
    tile, words, size = scratch(width, np.float32), scratch(_ONE, np.uint64), len(width)
    for first in range(lo, hi, TILE):
        count = min(TILE, hi - first)
        for i in range(count):
            h, at = splat(width, 0.0), (first + i) * size
            if not len(wanted) or wanted[first + i]:
                h = (load(width, x, at) - load(width, mean, 0)) * item(factors, first + i)
                h = _activated(width, h, r.activation)
                h = h + load(width, skip, at) if len(skip) else h
            if len(total):
                store(total, at, h)
            h = h * kept(width, at, r.key, r.cut, r.gain) if r.cut else h
            if weight is None:
                store(out, at, h)
            else:
                store(tile, i * size, h)
                words[i] = nonzero_bits(h)
        if weight is not None:
            for i in range(count):
                bits, product = words[i], splat(wide, 0.0)
                while bits:
                    k = np.int64(trailing_zeros(bits))
                    bits &= bits - np.uint64(1)
                    product = load(wide, weight, k * len(wide)) * tile[i * size + k] + product
                store(out, (first + i) * len(wide), product)


@inner
def backward_rows(
    lo: int,
    hi: int,
    width: Span,
    wide: Span,  # of `grad`
    centred: Centred,
    r: Recipe,
    weight: np.ndarray | None,
    grad: np.ndarray,
    out: np.ndarray,  # receives the gradient up to the centring
    skip: np.ndarray,
    carried: np.ndarray,
    sums: np.ndarray,  # per block: the gradient in the weight, the column sums of `out`, and the shared factor's part
) -> None:
    x, mean, factors = centred
    size, zero, one = len(width), splat(width, 0.0), splat(width, 1.0)
    tile, masks, slopes = scratch(width, np.float32), scratch(width, np.float32), scratch(width, np.float32)
    words = scratch(_ONE, np.uint64)
    for first in range(lo, hi, TILE):
        count, block = min(TILE, hi - first), first // BLOCK * sums.shape[1]
        for i in range(count):
            at = (first + i) * size
            h = _activated(width, (load(width, x, at) - load(width, mean, 0)) * item(factors, first + i), r.activation)
            mask, slope = kept(width, at, r.key, r.cut, r.gain), one
            if r.activation != IDENTITY:  # below zero, ELU's slope is its value plus one
                slope = where_below(zero, h, one, zero if r.activation == RELU else h + 1)
            if len(carried):
                store(masks, i * size, mask)
            store(slopes, i * size, slope if len(carried) else slope * mask)
            if weight is not None:
                h, needed = h + load(width, skip, at) if len(skip) else h, load(wide, grad, (first + i) * len(wide))
                mask = mask if nonzero_bits(needed) else zero
                store(tile, i * size, h * mask)
                words[i] = nonzero_bits(h * mask if r.activation == RELU else mask)

        if weight is not None:  # each value of the tile gives way to the gradient in it
            _transpose(words, count)
            for k in range(size):
                bits, row, for_row = words[k], load(wide, weight, k * len(wide)), load(wide, sums, block)
                while bits:
                    n = np.int64(trailing_zeros(bits))
                    bits &= bits - np.uint64(1)
                    g = load(wide, grad, (first + n) * len(wide))
                    for_row = g * tile[n * size + k] + for_row
                    tile[n * size + k] = dot(g, row)
                store(sums, block, for_row)
                block += len(wide)

        columns, shared = zero, np.float32(0)
        for i in range(count):
            at, factor = (first + i) * size, item(factors, first + i)
            g = load(width, grad, at) if weight is None else load(width, tile, i * size)
            if len(carried):
                g = g * load(width, masks, i * size) + load(width, carried, at)
                store(carried, at, g)
            g = g * load(width, slopes, i * size) * factor
            if r.norm != NO_NORM:
                values, root = load(width, x, at) - load(width, mean, 0), factor * np.float32(1 / r.scale)
                along = dot(g, values) * root * root
                g = g - values * along if r.norm == ROW_FACTOR else g
                shared += along if r.norm == SHARED_FACTOR else np.float32(0)
            store(out, at, g)
            columns = columns + g
        store(sums, block, load(width, sums, block) + columns)
        sums[first // BLOCK, -1] += shared


@inner
def finish(width: Span, centred: Centred, r: Recipe, sums: np.ndarray, for_weight: np.ndarray, out: np.ndarray) -> None:
    """Adds the blocks' sums up, and takes the gradient through the centring."""
    x, mean, _ = centred
    total, size = sums[0], len(width)
    for block in range(1, len(sums)):
        more = sums[block]
        for j in range(len(total)):
            total[j] += more[j]
    for at in range(0, for_weight.size, size):
        store(for_weight, at, load(width, total, at))
    shift, along = load(width, total, for_weight.size) * (1 / len(x)), total[-1] / np.float32(len(x))
    for at in range(0, out.size if r.norm != NO_NORM else 0, size):
        g = load(width, out, at) - shift
        store(out, at, g - (load(width, x, at) - load(width, mean, 0)) * along if along else g)


class _Pointwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, recipe: Recipe, weight: Tensor | None) -> Tensor:
        out = x.new_empty(len(x), (x if weight is None else weight).shape[1])
        ctx.recipe, ctx.matrix = recipe, None if weight is None else array(weight)
        ctx.statistics = forward(array(x), recipe, ctx.matrix, out.numpy())[1:]
        ctx.save_for_backward(x)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor | None]:
        [x], (mean, factors) = ctx.saved_tensors, ctx.statistics
        out, for_weight = x.new_empty(x.shape), np.empty_like(NO_ROWS if ctx.matrix is None else ctx.matrix)
        backward((array(x), mean, factors), ctx.recipe, ctx.matrix, array(grad), out.numpy(), for_weight)
        return out, None, None if ctx.matrix is None else torch.from_numpy(for_weight)
