"""Multiplies some rows of a large matrix by a few long vectors, without copying those rows.

BLAS is slow for a product as thin as this. Here each sum also has a fixed order, so a result does not depend on which
other rows or vectors are asked for.
"""

import numpy as np

from .simd import LANES, inner, load, load_repeated, serial, span, splat, store

_GROUP = 8  # the vectors that are multiplied at once
_SLAB = 512  # the features of a group that fit the L1 cache
_VECTOR_SPAN = span(LANES)
_GROUP_SPAN = span(_GROUP * LANES)  # `LANES` features of each of its vectors


@serial
def row_products(x: np.ndarray, rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Returns x[rows] @ vectors.T. In both matrices, the values of a row have to be contiguous."""
    features = x.shape[1]
    whole = features - features % LANES
    groups = -(-len(vectors) // _GROUP)
    partial_sums = np.zeros((groups, len(rows), _GROUP, LANES), np.float32)
    slab = np.empty(_SLAB * _GROUP, np.float32)
    for start in range(0, whole, _SLAB):
        count = min(_SLAB, whole - start)
        for group in range(groups):
            _interleave(vectors[group * _GROUP :], start, count, slab)
            _add_products(x, rows, start, count, slab, partial_sums[group])

    out = np.empty((len(rows), len(vectors)), np.float32)
    for i in range(len(rows)):
        for k in range(len(vectors)):
            total = np.float32(0)
            for lane in range(LANES):
                total += partial_sums[k // _GROUP, i, k % _GROUP, lane]
            for feature in range(whole, features):
                total += x[rows[i], feature] * vectors[k, feature]
            out[i, k] = total
    return out


@inner
def _interleave(vectors: np.ndarray, start: int, count: int, slab: np.ndarray) -> None:
    """Copies `count` features of the first `_GROUP` vectors to the slab, `LANES` of each in turn. Absent ones are 0."""
    for k in range(_GROUP):
        for offset in range(0, count, LANES):
            values = load(_VECTOR_SPAN, vectors[k], start + offset) if k < len(vectors) else splat(_VECTOR_SPAN, 0.0)
            store(slab, offset * _GROUP + k * LANES, values)


@inner
def _add_products(x: np.ndarray, rows: np.ndarray, start: int, count: int, slab: np.ndarray, out: np.ndarray) -> None:
    """Adds the products with one slab to `out`, which is (rows, `_GROUP`, `LANES`)."""
    for i in range(len(rows)):
        row = x[rows[i]]
        sums = load(_GROUP_SPAN, out[i], 0)
        for offset in range(0, count, LANES):
            values = load_repeated(_GROUP_SPAN, _VECTOR_SPAN, row, start + offset)
            sums = values * load(_GROUP_SPAN, slab, offset * _GROUP) + sums
        store(out[i], 0, sums)
