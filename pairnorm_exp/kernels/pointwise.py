"""Applies PairNorm, an activation, a skip connection, dropout and the next weights in one pass. Each is optional.

After ReLU and dropout four values in five are zero, so the product with the weights, and both its gradients, visit the
non-zeros only. The backward pass works the activations out again, which is cheaper than to have kept them.
"""

from typing import Any

import numpy as np
import torch
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from . import NO_NORM, ROW_FACTOR, SHARED_FACTOR
from .cores import BLOCK, blocks, over_rows
from .masks import mask_vector
from .recipe import ELU, IDENTITY, RELU, Recipe
from .simd import (
    TILE,
    Span,
    array,
    dot,
    expm1_of_negative,
    inlined,
    inner,
    item,
    load,
    nonzero_bits,
    scratch,
    serial,
    span,
    splat,
    store,
    transpose_bits,
    where_below,
)

_ONE_WORD = span(1)
_NARROW = 16  # up to this width, the sums of four rows fit the registers together
# Empty arrays stand for absent arguments, because numba would compile another version of a kernel for None.
NO_ROWS = np.zeros((0, 0), np.float32)
ALL_ROWS = np.zeros(0, np.bool_)

Centred = tuple[np.ndarray, np.ndarray, np.ndarray]  # x, its column means, each row's scale / √(ε + ·)


def forward(
    x: np.ndarray,
    recipe: Recipe,
    weight: np.ndarray | None,
    out: np.ndarray,
    skip: np.ndarray = NO_ROWS,
    total: np.ndarray = NO_ROWS,
    wanted: np.ndarray = ALL_ROWS,
) -> Centred:
    """Writes the result of the pass to `out`, and returns x with the statistics that `backward` needs.

    Args:
        skip: Is added after the activation.
        total: Receives that sum.
        wanted: (nodes,) bool. The other rows come out as 0.
    """
    width = span(x.shape[1])
    mean, factors = statistics(width, x, recipe)
    centred = x, mean, factors
    over_rows(forward_rows, len(x), width, span(out.shape[1]), centred, recipe, weight, out, skip, total, wanted)
    return centred


def backward(
    centred: Centred,
    recipe: Recipe,
    weight: np.ndarray | None,
    grad: np.ndarray,
    out: np.ndarray,
    grad_weight: np.ndarray = NO_ROWS,
    skip: np.ndarray = NO_ROWS,
    carried: np.ndarray = NO_ROWS,
) -> None:
    """Writes the gradient in x to `out`, and the gradient in the weight to `grad_weight`.

    Args:
        carried: On entry the gradient that later layers found in `total`, and on return the gradient in `skip`.
    """
    rows, size = out.shape
    width = span(size)
    out_width = span(grad.shape[1])
    sums = np.zeros((blocks(rows), grad_weight.size + size + 1), np.float32)
    over_rows(backward_rows, rows, width, out_width, centred, recipe, weight, grad, out, skip, carried, sums)
    finish_backward(width, centred, recipe, sums, grad_weight, out)


@serial
def column_sums(width: Span, x: np.ndarray) -> np.ndarray:
    """Returns the sum of each column. Tiles of rows are summed in float32, and the tiles' sums in float64."""
    sums = np.zeros(len(width))
    part = np.empty(len(width), np.float32)
    for first in range(0, len(x), TILE):
        total = splat(width, 0.0)
        for row in range(first, min(first + TILE, len(x))):
            total = total + load(width, x, row * len(width))
        store(part, 0, total)
        for j in range(len(width)):
            sums[j] += part[j]
    return sums


@serial
def statistics(width: Span, x: np.ndarray, recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """Returns the column means that the norm subtracts, and the factor by which it then multiplies each row."""
    mean = np.zeros(len(width), np.float32)
    factors = np.ones(len(x), np.float32)
    if recipe.norm == NO_NORM:
        return mean, factors
    sums = column_sums(width, x)
    total = 0.0
    for j in range(len(width)):
        mean[j] = sums[j] / len(x)
    # Until the last loop, `factors` holds squared lengths.
    centre = load(width, mean, 0)
    for row in range(len(x)):
        values = load(width, x, row * len(width)) - centre
        factors[row] = dot(values, values)
        total += factors[row]
    if recipe.norm == SHARED_FACTOR:
        factors.fill(total / len(x))
    for row in range(len(x)):
        factors[row] = np.float32(recipe.scale) / np.sqrt(np.float32(recipe.eps) + factors[row])
    return mean, factors


@inlined
def _activated(width: Span, x: Any, activation: int) -> Any:
    zero = splat(width, 0.0)
    if activation != ELU:
        return where_below(x, zero, zero, x) if activation == RELU else x
    return where_below(x, zero, expm1_of_negative(width, x), x)


@inner
def forward_rows(
    lo: int,
    hi: int,
    width: Span,
    out_width: Span,
    centred: Centred,
    recipe: Recipe,
    weight: np.ndarray | None,
    out: np.ndarray,
    skip: np.ndarray,
    total: np.ndarray,
    wanted: np.ndarray,
) -> None:
    """Does the work of `forward` for the rows from `lo` to before `hi`, a tile of rows at a time."""
    x, mean, factors = centred
    tile = scratch(width, np.float32)  # the rows after dropout
    words = scratch(_ONE_WORD, np.uint64)  # for each of them, a bit for each value that is not zero
    size = len(width)
    for first in range(lo, hi, TILE):
        count = min(TILE, hi - first)
        for i in range(count):
            h = splat(width, 0.0)
            offset = (first + i) * size
            if not len(wanted) or wanted[first + i]:
                h = (load(width, x, offset) - load(width, mean, 0)) * item(factors, first + i)
                h = _activated(width, h, recipe.activation)
                h = h + load(width, skip, offset) if len(skip) else h
            if len(total):
                store(total, offset, h)
            h = h * mask_vector(width, offset, recipe.key, recipe.cut, recipe.gain) if recipe.cut else h
            if weight is None:
                store(out, offset, h)
            else:
                store(tile, i * size, h)
                words[i] = nonzero_bits(h)
        if weight is not None:
            if len(out_width) <= _NARROW and count == TILE:
                _multiply_by_fours(width, out_width, tile, words, weight, out, first)
            else:
                _multiply_row_by_row(width, out_width, tile, words, weight, out, first, count)


@inlined
def _multiply_row_by_row(
    width: Span, out_width: Span, tile: Any, words: Any, weight: np.ndarray, out: np.ndarray, first: int, count: int
) -> None:
    """Writes the product of the tile's first `count` rows with the weights to `out`, from row `first` on."""
    for i in range(count):
        bits = words[i]
        product = splat(out_width, 0.0)
        while bits:
            k = np.int64(trailing_zeros(bits))
            bits &= bits - np.uint64(1)  # clears the lowest bit that is set
            product = load(out_width, weight, k * len(out_width)) * tile[i * len(width) + k] + product
        store(out, (first + i) * len(out_width), product)


@inlined
def _multiply_by_fours(
    width: Span, out_width: Span, tile: Any, words: Any, weight: np.ndarray, out: np.ndarray, first: int
) -> None:
    """Writes a whole tile's product, four rows at a time. The processor overlaps their independent sums."""
    size, out_size = len(width), len(out_width)
    for i in range(0, TILE, 4):
        a = b = c = d = splat(out_width, 0.0)
        if words[i] | words[i + 1] | words[i + 2] | words[i + 3]:
            for k in range(size):
                weight_row = load(out_width, weight, k * out_size)
                a = weight_row * tile[i * size + k] + a
                b = weight_row * tile[(i + 1) * size + k] + b
                c = weight_row * tile[(i + 2) * size + k] + c
                d = weight_row * tile[(i + 3) * size + k] + d
        store(out, (first + i) * out_size, a)
        store(out, (first + i + 1) * out_size, b)
        store(out, (first + i + 2) * out_size, c)
        store(out, (first + i + 3) * out_size, d)


@inner
def backward_rows(
    lo: int,
    hi: int,
    width: Span,
    out_width: Span,
    centred: Centred,
    recipe: Recipe,
    weight: np.ndarray | None,
    grad: np.ndarray,
    out: np.ndarray,
    skip: np.ndarray,
    carried: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Does the part of `backward` that needs no sum over all rows, for the rows from `lo` to before `hi`.

    Args:
        out_width: The width of `grad`.
        out: Receives the gradient up to the centring.
        sums: Receives, for each block of rows, the gradient in the weight, the column sums of `out`, and the shared
            factor's part.
    """
    x, mean, factors = centred
    size = len(width)
    zero = splat(width, 0.0)
    one = splat(width, 1.0)
    tile = scratch(width, np.float32)
    masks = scratch(width, np.float32)
    slopes = scratch(width, np.float32)
    words = scratch(_ONE_WORD, np.uint64)
    for first in range(lo, hi, TILE):
        count = min(TILE, hi - first)
        sums_offset = first // BLOCK * sums.shape[1]

        # First, the tile's activations are worked out again, with their slopes and dropout masks.
        for i in range(count):
            offset = (first + i) * size
            normalized = (load(width, x, offset) - load(width, mean, 0)) * item(factors, first + i)
            h = _activated(width, normalized, recipe.activation)
            mask = mask_vector(width, offset, recipe.key, recipe.cut, recipe.gain)
            slope = one
            if recipe.activation != IDENTITY:  # below zero, ELU's slope is its value plus one
                slope = where_below(zero, h, one, zero if recipe.activation == RELU else h + 1)
            if len(carried):
                store(masks, i * size, mask)
            store(slopes, i * size, slope if len(carried) else slope * mask)
            if weight is not None:
                h = h + load(width, skip, offset) if len(skip) else h
                incoming = load(out_width, grad, (first + i) * len(out_width))
                mask = mask if nonzero_bits(incoming) else zero  # a row without a gradient adds nothing
                store(tile, i * size, h * mask)
                words[i] = nonzero_bits(h * mask if recipe.activation == RELU else mask)

        # Second, the product is undone column by column. Each value of the tile gives way to the gradient in it.
        if weight is not None:
            transpose_bits(words, count)
            for k in range(size):
                bits = words[k]
                weight_row = load(out_width, weight, k * len(out_width))
                grad_row = load(out_width, sums, sums_offset)
                while bits:
                    row = np.int64(trailing_zeros(bits))
                    bits &= bits - np.uint64(1)  # clears the lowest bit that is set
                    gradient = load(out_width, grad, (first + row) * len(out_width))
                    grad_row = gradient * tile[row * size + k] + grad_row
                    tile[row * size + k] = dot(gradient, weight_row)
                store(sums, sums_offset, grad_row)
                sums_offset += len(out_width)

        # Third, the gradient goes back through dropout, the skip connection, the activation and the norm's factor.
        column_totals = zero
        shared = np.float32(0)
        for i in range(count):
            offset = (first + i) * size
            factor = item(factors, first + i)
            gradient = load(width, grad, offset) if weight is None else load(width, tile, i * size)
            if len(carried):
                gradient = gradient * load(width, masks, i * size) + load(width, carried, offset)
                store(carried, offset, gradient)
            gradient = gradient * load(width, slopes, i * size) * factor
            if recipe.norm != NO_NORM:
                values = load(width, x, offset) - load(width, mean, 0)
                inverse_length = factor * np.float32(1 / recipe.scale)
                along = dot(gradient, values) * inverse_length * inverse_length
                gradient = gradient - values * along if recipe.norm == ROW_FACTOR else gradient
                shared += along if recipe.norm == SHARED_FACTOR else np.float32(0)
            store(out, offset, gradient)
            column_totals = column_totals + gradient
        store(sums, sums_offset, load(width, sums, sums_offset) + column_totals)
        sums[first // BLOCK, -1] += shared


@inner
def finish_backward(
    width: Span, centred: Centred, recipe: Recipe, sums: np.ndarray, grad_weight: np.ndarray, out: np.ndarray
) -> None:
    """Adds the blocks' sums up, and takes the gradient through the centring."""
    x, mean, _ = centred
    total = sums[0]
    size = len(width)
    for block in range(1, len(sums)):
        more = sums[block]
        for j in range(len(total)):
            total[j] += more[j]
    for offset in range(0, grad_weight.size, size):
        store(grad_weight, offset, load(width, total, offset))
    shift = load(width, total, grad_weight.size) * (1 / len(x))
    along = total[-1] / np.float32(len(x))
    end = out.size if recipe.norm != NO_NORM else 0  # without a norm, `out` is right as it is
    for offset in range(0, end, size):
        gradient = load(width, out, offset) - shift
        if along:
            gradient = gradient - (load(width, x, offset) - load(width, mean, 0)) * along
        store(out, offset, gradient)


class Pointwise(torch.autograd.Function):
    """Joins the two passes to autograd."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, recipe: Recipe, weight: Tensor | None) -> Tensor:
        out_width = x.shape[1] if weight is None else weight.shape[1]
        out = x.new_empty(len(x), out_width)
        ctx.recipe = recipe
        ctx.weight = None if weight is None else array(weight)
        _, ctx.mean, ctx.factors = forward(array(x), recipe, weight=ctx.weight, out=out.numpy())
        ctx.save_for_backward(x)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor | None]:
        [x] = ctx.saved_tensors
        centred = array(x), ctx.mean, ctx.factors
        grad_x = x.new_empty(x.shape)
        grad_weight = np.empty_like(NO_ROWS if ctx.weight is None else ctx.weight)
        backward(centred, ctx.recipe, weight=ctx.weight, grad=array(grad), out=grad_x.numpy(), grad_weight=grad_weight)
        if ctx.weight is None:
            return grad_x, None, None
        return grad_x, None, torch.from_numpy(grad_weight)
