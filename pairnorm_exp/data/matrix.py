"""A feature matrix, held dense or sparse. A sparse one has no missing value and stores no zero."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ..kernels.sparse import Sparse

Matrix = Tensor | Sparse  # (nodes, features)

SPARSE_DENSITY = 0.15  # below this share of non-zeros, a sparse product beats a dense one
_BLOCK_CELLS = 2**20


def is_sparse(nonzeros: int, cells: int) -> bool:
    return nonzeros < SPARSE_DENSITY * cells


def compact(x: Matrix) -> Matrix:
    """The better form. Its dense form has the very same bits, so a matrix with a negative zero stays dense."""
    if isinstance(x, Sparse):
        return x if is_sparse(len(x.values), x.shape[0] * x.shape[1]) else x.to_dense()
    bits = int(x.view(torch.int32).count_nonzero())
    if is_sparse(bits, x.numel()) and not x.sum().isnan() and bits == x.count_nonzero():
        return Sparse.from_dense(x)
    return x


def dense(x: Matrix) -> Tensor:
    return x.to_dense() if isinstance(x, Sparse) else x


def present(x: Matrix) -> Tensor:
    """Where a value is not missing: (nodes, features), or (nodes, 1) if that says it all."""
    return torch.ones(x.shape[0], 1, dtype=torch.bool) if isinstance(x, Sparse) else ~x.isnan()


def reordered(x: Matrix, rows: Tensor) -> Matrix:
    """`x[rows]` for a permutation."""
    if not isinstance(x, Sparse):
        return x[rows]
    places, order = rows.argsort()[x.rows].sort(stable=True)
    return Sparse(places, x.columns[order], x.values[order], x.shape)


def rows_at_once(width: int) -> int:
    return max(1, _BLOCK_CELLS // max(width, 1))


def row_blocks(x: Matrix) -> Iterator[Tensor]:
    """The dense matrix, some rows at a time."""
    step = rows_at_once(x.shape[1])
    for first in range(0, x.shape[0], step):
        yield x.to_dense(first, first + step) if isinstance(x, Sparse) else x[first : first + step]


def value_blocks(x: Matrix) -> Iterator[Tensor]:
    """All that is not zero, and perhaps zeros, in pieces that keep temporary tensors small."""
    return iter(x.values.split(_BLOCK_CELLS)) if isinstance(x, Sparse) else row_blocks(x)


def overflows(x: Matrix) -> bool:
    """Whether the sum of squares, which norms and Adam need, is beyond float32. NaN counts as 0."""
    return not sum(block.nan_to_num(0, torch.inf, torch.inf).square().sum() for block in value_blocks(x)) < torch.inf
