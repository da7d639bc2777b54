"""Trains and validates `LANES` linear heads at once, one per SIMD lane.

The heads of a seed share a dropout mask, so one walk over the kept entries serves them all and the
dropped entries cost nothing. Lanes never mix: a head's numbers do not depend on its neighbours.
Weights and logits are (rows, classes · LANES), with the lane varying fastest.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from .descent import adam
from .masks import keep_bits
from .simd import LANES, TILE, Span, inner, item, load, load_lanes, serial, store
from .sparse import Csr


@serial
def _first_bits(count: int) -> np.uint64:
    return ~np.uint64(0) >> np.uint64(TILE - min(count, TILE)) if count > 0 else np.uint64(0)


@inner
def _tile_product(
    width: Span, words: np.ndarray, tile: np.ndarray, steps: tuple[int, int], right: np.ndarray, out: np.ndarray
) -> None:
    """out[a] += tile[a · steps[0] + b · steps[1]] · right[b], for every bit b of words[a]."""
    total = out.shape[1]
    for a in range(len(words)):
        for chunk in range(0, total, len(width)):
            bits, sums = item(words, a), load(width, out, a * total + chunk)
            while bits:
                b = np.int64(trailing_zeros(bits))
                bits &= bits - np.uint64(1)
                x = load_lanes(width, tile, (a * steps[0] + b * steps[1]) * LANES)
                sums = x * load(width, right, b * total + chunk) + sums
            store(out, a * total + chunk, sums)


@serial
def add_logits(
    width: Span, tiles: np.ndarray, block: int, features: int, key: int, cut: int, weights: np.ndarray, out: np.ndarray
) -> None:
    """Adds one block of features' share of the train logits. Feature number `features` is the bias."""
    first, words = block * TILE, np.empty(TILE, np.uint64)
    real = _first_bits(features - first)
    bias = _first_bits(features + 1 - first) ^ real
    for t in range(tiles.shape[1]):
        rows = min(TILE, len(out) - t * TILE)
        for r in range(rows):
            words[r] = keep_bits((t * TILE + r) * features + first, 1, key, cut) & real | bias
        _tile_product(width, words[:rows], tiles[block, t], (1, TILE), weights[first:], out[t * TILE :])


@serial
def _gradient(
    width: Span, tiles: np.ndarray, block: int, features: int, key: int, cut: int, errors: np.ndarray, out: np.ndarray
) -> None:
    first, words = block * TILE, np.empty(TILE, np.uint64)
    count = min(TILE, features + 1 - first)
    out.fill(0)
    for t in range(tiles.shape[1]):
        real = _first_bits(len(errors) - t * TILE)
        for f in range(count):
            kept = keep_bits(t * TILE * features + first + f, features, key, cut)
            words[f] = real if first + f == features else kept & real
        _tile_product(width, words[:count], tiles[block, t], (TILE, 1), errors[t * TILE :], out)


@inner
def _softmax_errors(logits: np.ndarray, labels: np.ndarray, classes: int, errors: np.ndarray, loss: np.ndarray) -> None:
    """The mean cross-entropy of each lane, and its gradient in the logits."""
    share = np.float32(1 / len(labels))
    for i in range(len(labels)):
        for lane in range(LANES):
            top, total = logits[i, lane], np.float32(0)
            for c in range(1, classes):
                top = max(top, logits[i, c * LANES + lane])
            for c in range(classes):
                errors[i, c * LANES + lane] = np.exp(logits[i, c * LANES + lane] - top)
                total += errors[i, c * LANES + lane]
            for c in range(classes):
                errors[i, c * LANES + lane] *= share / total
            errors[i, labels[i] * LANES + lane] -= share
            loss[lane] += share * (np.log(total) + top - logits[i, labels[i] * LANES + lane])


@serial
def train_epochs(
    width: Span,
    tiles: np.ndarray,  # (feature blocks, row blocks, TILE features, TILE rows, LANES)
    labels: np.ndarray,
    shape: tuple[int, int],  # features, classes
    keys: np.ndarray,  # a mask key for each epoch, and one for the epoch after the last
    cut: int,
    optimizer: tuple[int, float, float],  # steps so far, learning rate, weight decay
    state: np.ndarray,  # weights and Adam's two moments
    logits: np.ndarray,  # of the coming epoch, on entry and on return
    history: np.ndarray,  # receives the weights after each epoch
    losses: np.ndarray,
) -> None:
    features, classes = shape
    done, lr, decay = optimizer
    errors, grad = np.zeros_like(logits), np.empty((TILE, logits.shape[1]), np.float32)
    for epoch in range(len(history)):
        _softmax_errors(logits, labels, classes, errors, losses[epoch])
        logits.fill(0)
        # A block's step and its share of the next forward pass run together, while its tiles are in cache.
        for block in range(len(tiles)):
            _gradient(width, tiles, block, features, keys[epoch], cut, errors, grad)
            weights, means, squares = state[0, block * TILE :], state[1, block * TILE :], state[2, block * TILE :]
            adam(weights.ravel(), means.ravel(), squares.ravel(), grad.ravel(), done + epoch + 1, lr, decay)
            for at in range(0, grad.size, len(width)):
                store(history[epoch], block * grad.size + at, load(width, weights, at))
            add_logits(width, tiles, block, features, keys[epoch + 1], cut, state[0], logits)


@serial
def _centred_product(
    width: Span, a: Csr, row_sums: np.ndarray, z: np.ndarray, shift: np.ndarray, gain: float, out: np.ndarray
) -> None:
    """out = gain · a @ (z + shift); then shift becomes the column sums of out."""
    starts, columns, values = a
    total = z.shape[1]
    sums = np.zeros(total, np.float32)
    for row in range(len(out)):
        for at in range(0, total, len(width)):
            value = load(width, shift, at) * item(row_sums, row)
            for p in range(item(starts, row), item(starts, row + 1)):
                value = load(width, z, item(columns, p) * total + at) * item(values, p) + value
            store(out, row * total + at, value * gain)
            store(sums, at, value * gain + load(width, sums, at))
    for j in range(total):
        shift[j] = sums[j]


@serial
def propagate_logits(
    width: Span,
    x: Csr,
    adjacency: Csr,
    row_sums: np.ndarray,  # of the adjacency
    gains: np.ndarray,  # the factor of each step, from step 0 on
    centre: bool,
    history: np.ndarray,
    features: int,
    depths: np.ndarray,  # of each lane
    factors: np.ndarray,  # of each lane
    rows: np.ndarray,
    out: np.ndarray,  # (epochs, lanes in use, rows, classes)
) -> None:
    """Logits of the given rows as L(X·W) + b, which equals L(X)·W + b for a linear propagation L."""
    n, total = len(row_sums), history.shape[2]
    z, spare = np.empty((n, total), np.float32), np.empty((n, total), np.float32)
    shift = np.zeros(total, np.float32)
    for epoch in range(len(history)):
        weights = history[epoch]
        shift.fill(0)
        _centred_product(width, x, row_sums, weights, shift, gains[0], z)
        for depth in range(len(gains)):
            if depth:
                _centred_product(width, adjacency, row_sums, z, shift, gains[depth], spare)
                z, spare = spare, z
            for j in range(total):
                shift[j] = -shift[j] / n if centre else 0
            for lane in range(len(depths)):
                if depths[lane] == depth:
                    for i in range(len(rows)):
                        for c in range(out.shape[3]):
                            j = c * LANES + lane
                            out[epoch, lane, i, c] = (z[rows[i], j] + shift[j]) * factors[lane] + weights[features, j]
