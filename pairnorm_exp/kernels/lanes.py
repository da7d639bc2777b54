"""Trains and validates up to `LANES` linear heads at once, side by side in SIMD lanes.

The heads of a seed share a dropout mask, so one walk over the kept entries serves them all and the dropped entries cost
nothing. Each head reads its own factor times a matrix of features. Either all heads read the same matrix, or there is
one for each of `LANES` heads. A head's numbers are the same in both cases, and do not depend on the other heads.

Weights and logits are (rows, columns). Class c of head h is column c · slots + h, and any further columns are padding.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from .descent import adam
from .masks import keep_bits
from .simd import LANES, TILE, Span, inner, item, load, load_repeated, serial, store, transpose_bits
from .sparse import Csr

# A tile has room for this many rows. The two spare ones keep the stride from being a power of two, which would map all
# the features of a row to the same few sets of the cache.
TILE_ROOM = TILE + 2


class Layout(NamedTuple):
    """Says how the heads lie in the arrays."""

    width: Span  # the columns that are summed in registers at once
    matrices: Span  # the matrices of features that lie side by side in the tiles: 1 or `LANES`
    features: int  # this is also the bias's row in the weights
    classes: int
    slots: int  # the heads that there is room for, of which the first are in use


@serial
def _first_bits(count: int) -> np.uint64:
    """Returns a word whose lowest `count` bits are set. `count` is clipped to between 0 and `TILE`."""
    return ~np.uint64(0) >> np.uint64(TILE - min(count, TILE)) if count > 0 else np.uint64(0)


@inner
def _tile_product(
    layout: Layout, words: np.ndarray, tile: np.ndarray, strides: tuple[int, int], right: np.ndarray, out: np.ndarray
) -> None:
    """Adds tile[a · strides[0] + b · strides[1]] · right[b] to out[a], for every bit b that is set in words[a]."""
    width, matrices = layout.width, layout.matrices
    total = out.shape[1]
    for a in range(len(words)):
        for chunk in range(0, total, len(width)):
            bits = item(words, a)
            sums = load(width, out, a * total + chunk)
            while bits:
                b = np.int64(trailing_zeros(bits))
                bits &= bits - np.uint64(1)  # clears the lowest bit that is set
                x = load_repeated(width, matrices, tile, (a * strides[0] + b * strides[1]) * len(matrices))
                sums = x * load(width, right, b * total + chunk) + sums
            store(out, a * total + chunk, sums)


@serial
def add_products(
    layout: Layout,
    tiles: np.ndarray,
    block: int,
    key: int,
    cut: int,
    weights: np.ndarray,
    masks: np.ndarray,
    out: np.ndarray,
) -> None:
    """Adds one block of features' share of dropout(features) @ weights to `out`.

    Args:
        key, cut: decide the dropout mask, as in `masks.keep_bits`.
        masks: (feature blocks, row blocks, TILE rows). It receives the block's dropout mask, with a word for each row.
    """
    first = block * TILE
    feature_bits = _first_bits(layout.features - first)
    for row_block in range(tiles.shape[1]):
        first_row = row_block * TILE
        words = masks[block, row_block, : len(out) - first_row]
        for row in range(len(words)):
            words[row] = keep_bits((first_row + row) * layout.features + first, key, cut) & feature_bits
        _tile_product(layout, words, tiles[block, row_block], (1, TILE_ROOM), weights[first:], out[first_row:])


@inner
def _weight_gradient(layout: Layout, tiles: np.ndarray, masks: np.ndarray, errors: np.ndarray, out: np.ndarray) -> None:
    """Writes d loss / d weights for one block of features to `out`. `errors` is d loss / d products.

    The tiles and the masks are that block's. The masks are transposed in place, since they are not needed again.
    """
    out.fill(0)
    for row_block in range(len(tiles)):
        first_row = row_block * TILE
        words = masks[row_block]
        transpose_bits(words, min(TILE, len(errors) - first_row))
        _tile_product(layout, words, tiles[row_block], (TILE_ROOM, 1), errors[first_row:], out)


@inner
def _to_logits(products: np.ndarray, factors: np.ndarray, bias: np.ndarray) -> None:
    """Turns the products into the logits, in place."""
    for i in range(len(products)):
        for j in range(len(factors)):
            products[i, j] = products[i, j] * factors[j] + bias[j]


@inner
def _to_gradient_in_products(errors: np.ndarray, factors: np.ndarray, bias_gradient: np.ndarray) -> None:
    """Turns d loss / d logits into d loss / d products in place, and writes d loss / d bias to `bias_gradient`."""
    bias_gradient.fill(0)
    for i in range(len(errors)):
        for j in range(len(factors)):
            bias_gradient[j] += errors[i, j]
            errors[i, j] *= factors[j]


@inner
def _softmax_errors(
    layout: Layout, logits: np.ndarray, labels: np.ndarray, errors: np.ndarray, loss: np.ndarray
) -> None:
    """Adds each head's mean cross-entropy to `loss`, and writes d loss / d logits to `errors`."""
    slots = layout.slots
    share = np.float32(1 / len(labels))
    for i in range(len(labels)):
        for head in range(slots):
            columns = range(head, layout.classes * slots, slots)
            largest = logits[i, head]
            total = np.float32(0)
            for j in columns:
                largest = max(largest, logits[i, j])
            for j in columns:
                errors[i, j] = np.exp(logits[i, j] - largest)
                total += errors[i, j]
            for j in columns:
                errors[i, j] *= share / total
            errors[i, labels[i] * slots + head] -= share
            loss[head] += share * (np.log(total) + largest - logits[i, labels[i] * slots + head])


@inner
def _squared_errors(slots: int, outputs: np.ndarray, targets: np.ndarray, errors: np.ndarray, loss: np.ndarray) -> None:
    """Adds each head's mean squared error to `loss`, and writes d loss / d outputs to `errors`."""
    share = np.float32(1 / len(targets))
    for i in range(len(targets)):
        for head in range(slots):
            difference = outputs[i, head] - targets[i]
            errors[i, head] = np.float32(2) * share * difference
            loss[head] += share * difference * difference


@inner
def _copy_by_head(layout: Layout, weights: np.ndarray, history: np.ndarray, epoch: int, block: int) -> None:
    """Copies one block of weights into the history, in which each head's weights for a class lie side by side."""
    total = weights.shape[1]
    for c in range(layout.classes):
        for head in range(len(history)):
            of_class = history[head, epoch, c, block * TILE :]
            for feature in range(TILE):
                of_class[feature] = item(weights, feature * total + c * layout.slots + head)


@serial
def train_epochs(
    layout: Layout,
    tiles: np.ndarray,
    factors: np.ndarray,
    labels: np.ndarray,
    targets: np.ndarray,
    keys: np.ndarray,
    cut: int,
    optimizer: tuple[int, float, float],
    state: np.ndarray,
    products: np.ndarray,
    masks: np.ndarray,
    history: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Trains the heads for as many epochs as `history` has room for.

    Args:
        tiles: (feature blocks, row blocks, TILE features, TILE_ROOM rows, matrices), the train nodes' features.
        factors: For each column, what its head multiplies the features by.
        labels: The train nodes' classes, or none for a regression.
        targets: The standardized labels of a regression, or none.
        keys: A mask key for each epoch, and one for the epoch after the last.
        cut: The dropout rate, as `masks.threshold` gives it.
        optimizer: The number of steps so far, the learning rate and the weight decay.
        state: The weights and Adam's two moments.
        products: Those of the coming epoch, on entry and on return, as `add_products` leaves them.
        masks: Those of the coming epoch, likewise.
        history: Receives the weights after each epoch, as (heads in use, epochs, classes, features in whole blocks).
        losses: Receives each head's train loss in each epoch.
    """
    steps_done, lr, decay = optimizer
    bias_block, bias_row = divmod(layout.features, TILE)
    errors = np.zeros_like(products)
    grad = np.empty((TILE, len(factors)), np.float32)
    bias_gradient = np.empty_like(factors)
    for epoch in range(history.shape[1]):
        _to_logits(products, factors, state[0, layout.features])
        if len(targets):
            _squared_errors(layout.slots, products, targets, errors, losses[epoch])
        else:
            _softmax_errors(layout, products, labels, errors, losses[epoch])
        _to_gradient_in_products(errors, factors, bias_gradient)
        products.fill(0)
        # A block's step and its share of the next forward pass run together, while its tiles are in cache.
        for block in range(len(tiles)):
            _weight_gradient(layout, tiles[block], masks[block], errors, grad)
            if block == bias_block:
                for j in range(len(factors)):
                    grad[bias_row, j] = bias_gradient[j]
            weights = state[0, block * TILE :]
            means = state[1, block * TILE :]
            squares = state[2, block * TILE :]
            adam(weights.ravel(), means.ravel(), squares.ravel(), grad.ravel(), steps_done + epoch + 1, lr, decay)
            _copy_by_head(layout, weights, history, epoch, block)
            add_products(layout, tiles, block, keys[epoch + 1], cut, state[0], masks, products)


@serial
def _centred_product(
    width: Span, matrix: Csr, row_sums: np.ndarray, z: np.ndarray, shift: np.ndarray, gain: float, out: np.ndarray
) -> None:
    """Writes gain · matrix @ (z + shift) to `out`, and then the column sums of `out` to `shift`.

    Since matrix @ (z + shift) = matrix @ z + row_sums · shift, centring needs no pass of its own.
    """
    starts, columns, values = matrix
    total = z.shape[1]
    sums = np.zeros(total, np.float32)
    for row in range(len(out)):
        for chunk in range(0, total, len(width)):
            value = load(width, shift, chunk) * item(row_sums, row)
            for entry in range(item(starts, row), item(starts, row + 1)):
                value = load(width, z, item(columns, entry) * total + chunk) * item(values, entry) + value
            store(out, row * total + chunk, value * gain)
            store(sums, chunk, value * gain + load(width, sums, chunk))
    for j in range(total):
        shift[j] = sums[j]


@serial
def propagate_logits(
    width: Span,
    x: Csr,
    adjacency: Csr,
    row_sums: np.ndarray,
    gains: np.ndarray,
    centre: bool,
    history: np.ndarray,
    features: int,
    depths: np.ndarray,
    factors: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    """Computes the logits of the given rows as L(X·W) + b, which equals L(X)·W + b for a linear propagation L.

    Args:
        row_sums: The sum of each row of the adjacency.
        gains: The factor of each step, from step 0 on.
        centre: Whether each step subtracts the column means.
        history: The weights after each epoch, from `train_epochs`. Feature number `features` is the bias.
        depths: Each lane's depth.
        factors: What each lane's propagated values are multiplied by.
        out: (epochs, lanes in use, rows, classes).
    """
    nodes = len(row_sums)
    classes = history.shape[2]
    total = -(-classes * LANES // len(width)) * len(width)  # rounded up to whole chunks
    weights = np.zeros((features + 1, total), np.float32)
    z = np.empty((nodes, total), np.float32)
    spare = np.empty((nodes, total), np.float32)
    shift = np.zeros(total, np.float32)
    for epoch in range(history.shape[1]):
        for feature in range(features + 1):
            for c in range(classes):
                for lane in range(len(history)):
                    weights[feature, c * LANES + lane] = history[lane, epoch, c, feature]
        shift.fill(0)  # with no shift, it does not matter that the row sums are not those of x
        _centred_product(width, x, row_sums, weights, shift, gains[0], z)
        for depth in range(len(gains)):
            if depth:
                _centred_product(width, adjacency, row_sums, z, shift, gains[depth], spare)
                z, spare = spare, z
            for j in range(total):
                shift[j] = -shift[j] / nodes if centre else 0
            for lane in range(len(depths)):
                if depths[lane] == depth:
                    for i in range(len(rows)):
                        for c in range(classes):
                            j = c * LANES + lane
                            out[epoch, lane, i, c] = (z[rows[i], j] + shift[j]) * factors[lane] + weights[features, j]
