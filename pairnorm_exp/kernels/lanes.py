"""Trains and validates `LANES` linear heads at once, one per SIMD lane.

The heads of a seed share a dropout mask, so one walk over the kept entries serves them all and the
dropped entries cost nothing. Lanes never mix: a head's numbers do not depend on its neighbours.
Weights and logits are (rows, classes · LANES), with the lane varying fastest.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from .descent import adam
from .masks import keep_bits
from .pointwise import transpose_bits
from .simd import LANES, TILE, Span, inner, item, load, load_lanes, serial, store
from .sparse import Csr


@serial
def _first_bits(count: int) -> np.uint64:
    """Returns a word whose lowest `count` bits are set. `count` is clipped to between 0 and `TILE`."""
    return ~np.uint64(0) >> np.uint64(TILE - min(count, TILE)) if count > 0 else np.uint64(0)


@inner
def _tile_product(
    width: Span, words: np.ndarray, tile: np.ndarray, steps: tuple[int, int], right: np.ndarray, out: np.ndarray
) -> None:
    """Adds tile[a · steps[0] + b · steps[1]] · right[b] to out[a], for every bit b that is set in words[a]."""
    total = out.shape[1]
    for a in range(len(words)):
        for chunk in range(0, total, len(width)):
            bits = item(words, a)
            sums = load(width, out, a * total + chunk)
            while bits:
                b = np.int64(trailing_zeros(bits))
                bits &= bits - np.uint64(1)  # clears the lowest bit that is set
                x = load_lanes(width, tile, (a * steps[0] + b * steps[1]) * LANES)
                sums = x * load(width, right, b * total + chunk) + sums
            store(out, a * total + chunk, sums)


@serial
def add_logits(
    width: Span,
    tiles: np.ndarray,
    block: int,
    features: int,
    key: int,
    cut: int,
    weights: np.ndarray,
    masks: np.ndarray,
    out: np.ndarray,
) -> None:
    """Adds one block of features' share of the train logits. Feature number `features` is the bias.

    Args:
        masks: (feature blocks, row blocks, TILE rows). It receives the block's dropout mask, with a word for each row.
    """
    first = block * TILE
    feature_bits = _first_bits(features - first)
    bias_bit = _first_bits(features + 1 - first) ^ feature_bits
    for row_block in range(tiles.shape[1]):
        first_row = row_block * TILE
        words = masks[block, row_block, : len(out) - first_row]
        for row in range(len(words)):
            kept = keep_bits((first_row + row) * features + first, key, cut)
            words[row] = (kept & feature_bits) | bias_bit  # the bias is never dropped
        _tile_product(width, words, tiles[block, row_block], (1, TILE), weights[first:], out[first_row:])


@inner
def _weight_gradient(width: Span, tiles: np.ndarray, masks: np.ndarray, errors: np.ndarray, out: np.ndarray) -> None:
    """Writes the gradient in one block of features' weights to `out`. `errors` is the gradient in the logits.

    The tiles and the masks are that block's. The masks are transposed in place, since they are not needed again.
    """
    out.fill(0)
    for row_block in range(len(tiles)):
        first_row = row_block * TILE
        words = masks[row_block]
        transpose_bits(words, min(TILE, len(errors) - first_row))
        _tile_product(width, words, tiles[row_block], (TILE, 1), errors[first_row:], out)


@inner
def _softmax_errors(logits: np.ndarray, labels: np.ndarray, classes: int, errors: np.ndarray, loss: np.ndarray) -> None:
    """Adds each lane's mean cross-entropy to `loss`, and writes its gradient in the logits to `errors`."""
    share = np.float32(1 / len(labels))
    for i in range(len(labels)):
        for lane in range(LANES):
            largest = logits[i, lane]
            total = np.float32(0)
            for c in range(1, classes):
                largest = max(largest, logits[i, c * LANES + lane])
            for c in range(classes):
                errors[i, c * LANES + lane] = np.exp(logits[i, c * LANES + lane] - largest)
                total += errors[i, c * LANES + lane]
            for c in range(classes):
                errors[i, c * LANES + lane] *= share / total
            errors[i, labels[i] * LANES + lane] -= share
            loss[lane] += share * (np.log(total) + largest - logits[i, labels[i] * LANES + lane])


@inner
def _squared_errors(outputs: np.ndarray, numbers: np.ndarray, errors: np.ndarray, loss: np.ndarray) -> None:
    """Adds each lane's mean squared error to `loss`, and writes its gradient in the outputs to `errors`."""
    share = np.float32(1 / len(numbers))
    for i in range(len(numbers)):
        for lane in range(LANES):
            difference = outputs[i, lane] - numbers[i]
            errors[i, lane] = np.float32(2) * share * difference
            loss[lane] += share * difference * difference


@inner
def _copy_by_head(weights: np.ndarray, history: np.ndarray, epoch: int, block: int) -> None:
    """Copies one block of weights into the history, in which each head's weights for a class lie side by side."""
    total = weights.shape[1]
    for c in range(history.shape[2]):
        for lane in range(LANES):
            of_class = history[lane, epoch, c, block * TILE :]
            for feature in range(TILE):
                of_class[feature] = item(weights, feature * total + c * LANES + lane)


@serial
def train_epochs(
    width: Span,
    tiles: np.ndarray,
    labels: np.ndarray,
    numbers: np.ndarray,
    shape: tuple[int, int],
    keys: np.ndarray,
    cut: int,
    optimizer: tuple[int, float, float],
    state: np.ndarray,
    logits: np.ndarray,
    masks: np.ndarray,
    history: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Trains the heads for as many epochs as `history` has room for.

    Args:
        tiles: (feature blocks, row blocks, TILE features, TILE rows, LANES), the train nodes' features.
        labels: The train nodes' classes, or none for a regression.
        numbers: The standardized labels of a regression, or none.
        shape: The numbers of features and of classes.
        keys: A mask key for each epoch, and one for the epoch after the last.
        optimizer: The number of steps so far, the learning rate and the weight decay.
        state: The weights and Adam's two moments.
        logits: Those of the coming epoch, on entry and on return.
        masks: Those of the coming epoch, likewise, as `add_logits` leaves them.
        history: Receives the weights after each epoch, as (LANES, epochs, classes, features in whole blocks).
        losses: Receives each lane's train loss in each epoch.
    """
    features, classes = shape
    steps_done, lr, decay = optimizer
    errors = np.zeros_like(logits)
    grad = np.empty((TILE, logits.shape[1]), np.float32)
    for epoch in range(history.shape[1]):
        if len(numbers):
            _squared_errors(logits, numbers, errors, losses[epoch])
        else:
            _softmax_errors(logits, labels, classes, errors, losses[epoch])
        logits.fill(0)
        # A block's step and its share of the next forward pass run together, while its tiles are in cache.
        for block in range(len(tiles)):
            _weight_gradient(width, tiles[block], masks[block], errors, grad)
            weights = state[0, block * TILE :]
            means = state[1, block * TILE :]
            squares = state[2, block * TILE :]
            adam(weights.ravel(), means.ravel(), squares.ravel(), grad.ravel(), steps_done + epoch + 1, lr, decay)
            _copy_by_head(weights, history, epoch, block)
            add_logits(width, tiles, block, features, keys[epoch + 1], cut, state[0], masks, logits)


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
                for lane in range(LANES):
                    weights[feature, c * LANES + lane] = history[lane, epoch, c, feature]
        shift.fill(0)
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
