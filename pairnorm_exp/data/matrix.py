"""A feature matrix is held either dense or sparse. A sparse one has no missing value, and stores no zero."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ..kernels.sparse import Sparse

Matrix = Tensor | Sparse  # (nodes, features)

SPARSE_DENSITY = 0.15  # below this share of non-zeros, a sparse product beats a dense one
_BLOCK_CELLS = 2**20


def is_sparse(nonzeros: int, cells: int) -> bool:
    """Says whether a matrix with so few non-zeros is better held sparse."""
    return nonzeros < SPARSE_DENSITY * cells


def compact(x: Matrix) -> Matrix:
    """Returns the matrix in the better of its two forms.

    The result's dense form has the very same bits, so a matrix with a NaN or a negative zero stays dense.
    """
    if isinstance(x, Sparse):
        rows, columns = x.shape
        return x if is_sparse(len(x.values), rows * columns) else x.to_dense()

    cells_with_bits_set = int(x.view(torch.int32).count_nonzero())  # a negative zero has one
    if not is_sparse(cells_with_bits_set, x.numel()):
        return x
    has_nan = x.sum().isnan()  # unlike `x.isnan()`, a sum needs no second matrix
    has_negative_zero = cells_with_bits_set != x.count_nonzero()
    if has_nan or has_negative_zero:
        return x
    return Sparse.from_dense(x)


def dense(x: Matrix) -> Tensor:
    """Returns the matrix as a dense tensor."""
    return x.to_dense() if isinstance(x, Sparse) else x


def observed_mask(x: Matrix) -> Tensor:
    """Says where a value is not missing, as (nodes, features), or as (nodes, 1) if that says it all."""
    if isinstance(x, Sparse):
        return torch.ones(x.shape[0], 1, dtype=torch.bool)
    return ~x.isnan()


def rows_of(x: Matrix, rows: Tensor) -> Matrix:
    """Returns `x[rows]` in the form that x has. Its time depends on those rows alone."""
    if not isinstance(x, Sparse):
        return x[rows]
    old_starts = x.starts[rows]
    lengths = x.starts[rows + 1] - old_starts
    new_starts = lengths.cumsum(0) - lengths
    entry_rows = torch.repeat_interleave(lengths)
    entries = torch.arange(len(entry_rows)) + (old_starts - new_starts)[entry_rows]
    return Sparse(entry_rows, x.columns[entries], x.values[entries], shape=(len(rows), x.shape[1]))


def rows_at_once(width: int) -> int:
    """Returns how many rows of that width make a block whose temporary tensors are small."""
    return max(1, _BLOCK_CELLS // max(width, 1))


def row_blocks(x: Matrix) -> Iterator[Tensor]:
    """Yields the dense matrix, some rows at a time."""
    step = rows_at_once(x.shape[1])
    for first in range(0, x.shape[0], step):
        if isinstance(x, Sparse):
            yield x.to_dense(first, first + step)
        else:
            yield x[first : first + step]


def value_blocks(x: Matrix) -> Iterator[Tensor]:
    """Yields every value that is not zero, and perhaps zeros, in pieces that keep temporary tensors small."""
    if isinstance(x, Sparse):
        yield from x.values.split(_BLOCK_CELLS)
    else:
        yield from row_blocks(x)


def overflows(x: Matrix) -> bool:
    """Says whether the sum of squares, which norms and Adam need, is beyond float32. NaN counts as 0."""
    sum_of_squares = sum(
        block.nan_to_num(nan=0, posinf=torch.inf, neginf=torch.inf).square().sum() for block in value_blocks(x)
    )
    return bool(sum_of_squares == torch.inf)
