"""Multiplies by a dense matrix of which half or more is zero, as a layer's output is after ReLU and dropout.

The products visit the non-zeros only. They work on squares of `TILE` × `TILE` weights, which stay in the first cache,
so every width has to be a multiple of `TILE`.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from . import cores
from .masks import mask_vector, threshold
from .simd import (
    TILE,
    dot,
    inner,
    item,
    load,
    nonzero_bits,
    scratch,
    span,
    splat,
    store,
    transpose_bits,
    where_below,
    zeros,
)

_ROW = span(TILE)  # one row of a square
_ONE_WORD = span(1)
_SQUARE = TILE * TILE


class Thinned(NamedTuple):
    """A dense matrix, and which of its values are not zero."""

    values: np.ndarray  # (rows, width)
    bits: np.ndarray  # (rows, width / TILE), with one bit for each value

    @classmethod
    def empty(cls, rows: int, width: int) -> "Thinned":
        return cls(zeros(rows, width), np.zeros((rows, width // TILE), np.uint64))

    @classmethod
    def of(cls, x: np.ndarray) -> "Thinned":
        """Returns x with as many further columns of zeros as make its width a multiple of `TILE`."""
        rows, width = x.shape
        values = zeros(rows, width + -width % TILE)
        values[:, :width] = x
        return cls(values, np.packbits(values != 0, axis=1, bitorder="little").view(np.uint64))


def activate(x: np.ndarray, nodes: np.ndarray, key: int, p: float, out: Thinned) -> None:
    """Writes dropout(ReLU(x)) to the first rows of `out`. `nodes` gives the place of each row of x in the mask."""
    assert len(x) == len(nodes) <= len(out.values) and x.shape[1] == out.values.shape[1]
    cores.over_rows(_activate_rows, len(x), x, nodes, key, threshold(p), 1 / (1 - p), out)


def multiply(h: Thinned, rows: np.ndarray, squares: np.ndarray, out: np.ndarray, add: bool) -> None:
    """Writes h[rows] @ weight to `out`, or adds it.

    Args:
        squares: the weight, as (its rows / TILE, its columns / TILE, TILE, TILE).
    """
    assert len(squares) == h.bits.shape[1] and out.shape == (len(rows), squares.shape[1] * TILE)
    cores.over_rows(_multiply_rows, len(rows), h, rows, squares, out, add)


def add_input_gradient(
    h: Thinned, rows: np.ndarray, squares: np.ndarray, grad: np.ndarray, gain: float, out: np.ndarray
) -> None:
    """Adds gain · grad @ weightᵀ to out[rows], but only where h is not zero. Elsewhere, ReLU or dropout stops it."""
    assert out.shape[1] == len(squares) * TILE and grad.shape == (len(rows), squares.shape[1] * TILE)
    cores.over_rows(_input_gradient_rows, len(rows), h, rows, squares, grad, gain, out)


def weight_gradient(h: Thinned, rows: np.ndarray, grad: np.ndarray) -> np.ndarray:
    """Returns h[rows]ᵀ @ grad, in squares."""
    assert len(grad) == len(rows)
    squares = zeros(h.bits.shape[1], grad.shape[1] // TILE, TILE, TILE)
    cores.over_columns(_weight_gradient_columns, squares.shape[1], len(rows), h, rows, grad, squares)
    return squares


@inner
def _activate_rows(
    lo: int, hi: int, x: np.ndarray, nodes: np.ndarray, key: int, cut: int, gain: float, out: Thinned
) -> None:
    width = x.shape[1]
    zero = splat(_ROW, 0.0)
    for row in range(lo, hi):
        for word in range(width // TILE):
            offset = row * width + word * TILE
            h = load(_ROW, x, offset)
            h = where_below(h, zero, zero, h)
            if cut:
                h = h * mask_vector(_ROW, item(nodes, row) * width + word * TILE, key, cut, gain)
            store(out.values, offset, h)
            out.bits[row, word] = nonzero_bits(h)


@inner
def _multiply_rows(
    lo: int, hi: int, h: Thinned, rows: np.ndarray, squares: np.ndarray, out: np.ndarray, add: bool
) -> None:
    words, out_words = squares.shape[:2]
    for first in range(lo, hi, TILE):
        for out_word in range(out_words):
            for word in range(words):
                square = (word * out_words + out_word) * _SQUARE
                for i in range(first, min(first + TILE, hi)):
                    source = item(rows, i) * words + word
                    target = (i * out_words + out_word) * TILE
                    bits = item(h.bits, source)
                    sums = load(_ROW, out, target) if add or word else splat(_ROW, 0.0)
                    while bits:
                        k = np.int64(trailing_zeros(bits))
                        bits &= bits - np.uint64(1)  # clears the lowest bit that is set
                        sums = load(_ROW, squares, square + k * TILE) * item(h.values, source * TILE + k) + sums
                    store(out, target, sums)


@inner
def _input_gradient_rows(
    lo: int, hi: int, h: Thinned, rows: np.ndarray, squares: np.ndarray, grad: np.ndarray, gain: float, out: np.ndarray
) -> None:
    words, out_words = squares.shape[:2]
    flat_out = out.reshape(-1)
    for first in range(lo, hi, TILE):
        for word in range(words):
            for out_word in range(out_words):
                square = (word * out_words + out_word) * _SQUARE
                for i in range(first, min(first + TILE, hi)):
                    source = item(rows, i) * words + word
                    bits = item(h.bits, source)
                    gradient = load(_ROW, grad, (i * out_words + out_word) * TILE) * gain
                    while bits:
                        k = np.int64(trailing_zeros(bits))
                        bits &= bits - np.uint64(1)
                        flat_out[np.uint64(source * TILE + k)] += dot(gradient, load(_ROW, squares, square + k * TILE))


@inner
def _weight_gradient_columns(
    lo: int, hi: int, h: Thinned, rows: np.ndarray, grad: np.ndarray, squares: np.ndarray
) -> None:
    """Fills the columns of squares from `lo` to before `hi`. A tile's rows are copied, to lie side by side."""
    words, out_words = squares.shape[:2]
    values = scratch(_ROW, np.float32)
    gradients = scratch(_ROW, np.float32)
    by_column = scratch(_ONE_WORD, np.uint64)
    for first in range(0, len(rows), TILE):
        count = min(TILE, len(rows) - first)
        for out_word in range(lo, hi):
            for i in range(count):
                store(gradients, i * TILE, load(_ROW, grad, ((first + i) * out_words + out_word) * TILE))
            for word in range(words):
                for i in range(count):
                    source = item(rows, first + i) * words + word
                    by_column[i] = item(h.bits, source)
                    store(values, i * TILE, load(_ROW, h.values, source * TILE))
                transpose_bits(by_column, count)
                for k in range(TILE):
                    target = (word * out_words + out_word) * _SQUARE + k * TILE
                    bits = by_column[k]
                    sums = load(_ROW, squares, target)
                    while bits:
                        row = np.int64(trailing_zeros(bits))
                        bits &= bits - np.uint64(1)
                        sums = load(_ROW, gradients, row * TILE) * values[row * TILE + k] + sums
                    store(squares, target, sums)
