"""Defines a CSR matrix whose product with a dense matrix is differentiable and reuses its transpose."""

import math
import warnings
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from .cores import over_rows
from .simd import (
    FLOAT_BYTES,
    TILE,
    Span,
    array,
    dot,
    has_kernel,
    inner,
    item,
    load,
    nonzero_bits,
    prefetch,
    span,
    splat,
    store,
    zeros,
)

Csr = tuple[np.ndarray, np.ndarray, np.ndarray]  # row starts, columns, values
CACHED_BYTES = 2**21  # the rows of a larger x are fetched ahead
_ENTRIES_AHEAD = 12
_SLAB_BYTES = 10 * 2**20  # as much of x as the last cache holds
_ENTRIES_PER_PASS = 3  # in a row, to make another pass over the result worth it
_MOST_SLABS = 5  # a larger x is better fetched ahead
_WIDEST_CHUNK = 64  # the columns that one pass sums at once
_NO_BIAS = np.zeros(0, np.float32)
_TILE_SPAN = span(TILE)


@inner
def multiply_rows(
    lo: int, hi: int, width: Span, matrix: Csr, x: np.ndarray, bias: np.ndarray, ahead: int | None, out: np.ndarray
) -> None:
    """Writes the rows from `lo` to before `hi` of matrix @ x + bias to `out`, a chunk of `width` columns at a time.

    Args:
        bias: Is empty if there is none.
        ahead: How many entries in advance the rows of x are prefetched, if at all.
    """
    starts, columns, values = matrix
    total = x.shape[1]
    chunk = 0
    while chunk < total:
        left = min(chunk, total - len(width))  # the last chunk overlaps the one before it
        initial = load(width, bias, left) if len(bias) else splat(width, 0.0)
        for row in range(lo, hi):
            sums = initial
            for entry in range(item(starts, row), item(starts, row + 1)):
                if ahead is not None:
                    prefetch(width, x, item(columns, min(entry + ahead, len(columns) - 1)) * total + left)
                sums = load(width, x, item(columns, entry) * total + left) * item(values, entry) + sums
            store(out, row * total + left, sums)
        chunk += len(width)


@inner
def _multiply_by_slabs(
    lo: int,
    hi: int,
    width: Span,
    matrix: Csr,
    x: np.ndarray,
    bias: np.ndarray,
    slab: int,
    next_entry: np.ndarray,
    out: np.ndarray,
) -> None:
    """Takes the sums of `multiply_rows` in the same order, from `slab` rows of x at a time, which stay in the cache.

    Args:
        next_entry: Room to note where each row stopped in the slab before.
    """
    starts, columns, values = matrix
    total = x.shape[1]
    chunk = 0
    while chunk < total:
        left = min(chunk, total - len(width))
        initial = load(width, bias, left) if len(bias) else splat(width, 0.0)
        for limit in range(slab, len(x) + slab, slab):
            is_first_slab = limit == slab
            for row in range(lo, hi):
                entry = item(starts if is_first_slab else next_entry, row)
                end = item(starts, row + 1)
                if is_first_slab or (entry < end and item(columns, entry) < limit):
                    sums = initial if is_first_slab else load(width, out, row * total + left)
                    while entry < end and item(columns, entry) < limit:
                        sums = load(width, x, item(columns, entry) * total + left) * item(values, entry) + sums
                        entry += 1
                    next_entry[row] = entry
                    store(out, row * total + left, sums)
        chunk += len(width)


@inner
def scatter_rows(
    lo: int, hi: int, width: Span, entries: tuple, x: np.ndarray, out: np.ndarray, dots: tuple | None
) -> None:
    """Sums value · x[source] into out[target] for the targets from `lo` to before `hi`, skipping values of zero.

    Args:
        entries: The targets, the sources and the values, in any order.
        dots: As for `Sparse.thinned_product_into`.
    """
    targets, sources, values = entries
    size = len(width)
    for row in range(lo, hi):
        store(out, row * size, splat(width, 0.0))
    for first in range(0, len(values), TILE):
        count = min(TILE, len(values) - first)
        if count == TILE:
            bits = nonzero_bits(load(_TILE_SPAN, values, first))
        else:  # a whole vector would read beyond the end, so all of the last entries are visited
            bits = (np.uint64(1) << np.uint64(count)) - np.uint64(1)
        while bits:
            entry = first + np.int64(trailing_zeros(bits))
            bits &= bits - np.uint64(1)  # clears the lowest bit that is set
            if lo <= item(targets, entry) < hi:
                offset = item(targets, entry) * size
                value = item(values, entry)
                source_row = load(width, x, item(sources, entry) * size)
                store(out, offset, source_row * value + load(width, out, offset))
                if dots is not None:
                    dots[1][entry] = value * dot(source_row, load(width, dots[0], offset))


class Sparse:
    """Holds a sparse matrix, and what its products need, each part worked out on first use.

    Args:
        rows, columns, values: (entries,), sorted by row.
    """

    def __init__(self, rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> None:
        self.rows = rows
        self.columns = columns.contiguous()
        self.values = values
        self.shape = shape
        self.starts = torch.searchsorted(rows.contiguous(), torch.arange(shape[0] + 1, device=rows.device))

    @classmethod
    def from_dense(cls, x: Tensor) -> "Sparse":
        rows, columns = x.nonzero(as_tuple=True)
        return cls(rows, columns, x[rows, columns], shape=(x.shape[0], x.shape[1]))

    def to_dense(self, first: int = 0, last: int | None = None) -> Tensor:
        """Returns the rows from `first` to before `last` as a dense matrix."""
        last = self.shape[0] if last is None else min(last, self.shape[0])
        entries = slice(*self.starts[[first, last]].tolist())
        out = self.values.new_zeros(last - first, self.shape[1])
        return out.index_put_((self.rows[entries] - first, self.columns[entries]), self.values[entries])

    def row_sums(self) -> Tensor:
        return self.values.new_zeros(self.shape[0]).index_add_(0, self.rows, self.values)

    def part(self, kept: Tensor) -> "Sparse":
        """Returns the matrix with only some of its entries, which keep their `numbers`.

        Args:
            kept: (entries,) bool.
        """
        part = Sparse(self.rows[kept], self.columns[kept], self.values[kept], shape=self.shape)
        part.numbers = self.numbers[kept.numpy()]
        return part

    @cached_property
    def numbers(self) -> np.ndarray:
        """Returns the entries' places in a dropout mask over the entries."""
        return np.arange(len(self.rows), dtype=np.uint32)

    @cached_property
    def row_numbers(self) -> np.ndarray:
        """Returns `rows` in the form that the kernels read."""
        return array(self.rows.int())

    @cached_property
    def order(self) -> Tensor:
        """Returns the order in which the transpose holds this matrix's entries."""
        return torch.argsort(self.columns, stable=True)

    @cached_property
    def transposed(self) -> "Sparse":
        order = self.order
        return Sparse(self.columns[order], self.rows[order], self.values[order], shape=self.shape[::-1])

    @cached_property
    def positions(self) -> np.ndarray:
        """Returns where each entry lies in the flattened dense matrix, in the 32 bits that a dropout mask reads."""
        return array(self.rows * self.shape[1] + self.columns).astype(np.uint32)

    @cached_property
    def csr(self) -> Csr:
        """Returns the matrix in the form that the kernels read."""
        return array(self.starts), array(self.columns.int()), array(self.values)

    def to_torch(self, values: Tensor | None = None) -> Tensor:
        """Returns the matrix as torch's own CSR tensor. `values`, if given, replace its own."""
        with warnings.catch_warnings(action="ignore"):  # torch calls CSR tensors a beta feature
            values = self.values if values is None else values
            return torch.sparse_csr_tensor(self.starts, self.columns, values, self.shape, check_invariants=False)

    def multiply(self, x: Tensor, values: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        """Returns `self @ x + bias`, which is differentiable in x and the bias.

        Args:
            x: (columns, width).
            values: If given, they replace the matrix's own.
        """
        if x.dim() != 2 or len(x) != self.shape[1]:
            raise ValueError(f"cannot multiply a {self.shape} matrix by one of shape {tuple(x.shape)}")
        return _Product.apply(self, x, values, bias)

    def product(self, x: Tensor, values: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        """Returns what `multiply` does, outside autograd."""
        if not (has_kernel(x) and has_kernel(self.values) and x.numel()):
            values = self.values if values is None else values
            out = self.to_torch(values.to(x.dtype)) @ x
            return out if bias is None else out + bias

        width = x.shape[1]
        power_of_two = 1 << (width - 1).bit_length()
        if width < power_of_two <= _WIDEST_CHUNK and x.nbytes > _SLAB_BYTES:
            # Two overlapping chunks would each fetch every row of x from the main memory.
            out = self.product(F.pad(x, (0, power_of_two - width)), values)[:, :width]
            return out.contiguous() if bias is None else out + bias

        shape = self.shape[0], width
        needs_huge_pages = FLOAT_BYTES * math.prod(shape) > _SLAB_BYTES
        out = torch.from_numpy(zeros(*shape)) if needs_huge_pages else x.new_empty(shape)
        self.product_into(
            out.numpy(),
            array(x),
            values=None if values is None else array(values),
            bias=None if bias is None else array(bias),
        )
        return out

    def product_into(
        self, out: np.ndarray, x: np.ndarray, values: np.ndarray | None = None, bias: np.ndarray | None = None
    ) -> None:
        """Writes `self @ x + bias` to `out`. `values`, if given, replace the matrix's own."""
        # Each width is compiled on its own, so only powers of two are used.
        largest_power_of_two = 1 << (x.shape[1].bit_length() - 1)
        width = span(min(_WIDEST_CHUNK, largest_power_of_two))
        starts, columns, own_values = self.csr
        matrix = starts, columns, own_values if values is None else values
        if bias is None:
            bias = _NO_BIAS

        slabs_to_fit_cache = math.ceil(FLOAT_BYTES * len(x) * len(width) / _SLAB_BYTES)
        slabs_worth_a_pass = len(columns) // (_ENTRIES_PER_PASS * len(out) or 1)
        slabs = min(slabs_to_fit_cache, slabs_worth_a_pass)
        if slabs > 1 and slabs_to_fit_cache <= _MOST_SLABS:
            slab_rows = math.ceil(len(x) / slabs)
            over_rows(_multiply_by_slabs, len(out), width, matrix, x, bias, slab_rows, np.empty_like(starts), out)
        else:
            ahead = _ENTRIES_AHEAD if x.nbytes > CACHED_BYTES else None
            over_rows(multiply_rows, len(out), width, matrix, x, bias, ahead, out)

    def thinned_product_into(
        self, out: np.ndarray, x: np.ndarray, values: np.ndarray, transposed: bool = False, dots: tuple | None = None
    ) -> None:
        """Writes the product with x to `out`, for values of which dropout has zeroed many.

        Args:
            x: Its width is a multiple of `LANES`.
            transposed: Whether to multiply by the transpose. The values keep this matrix's order.
            dots: (y, d), where y is shaped like `out`. Each entry that is not zero writes to d its value times the
                inner product of its rows of x and y.
        """
        targets = self.row_numbers
        sources = self.csr[1]
        if transposed:
            targets, sources = sources, targets
        over_rows(scatter_rows, len(out), span(x.shape[1]), (targets, sources, values), x, out, dots)

    def transposed_product(self, x: Tensor, values: Tensor | None = None) -> Tensor:
        """Returns `self.T @ x`, outside autograd. `values`, if given, are in this matrix's order."""
        if values is not None:
            values = values.index_select(0, self.order)
        return self.transposed.product(x, values)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Sparse, x: Tensor, values: Tensor | None, bias: Tensor | None) -> Tensor:
        ctx.matrix = matrix
        ctx.values = values
        return matrix.product(x, values, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        _, needs_x, _, needs_bias = ctx.needs_input_grad
        grad_x = ctx.matrix.transposed_product(grad, ctx.values) if needs_x else None
        grad_bias = grad.sum(0) if needs_bias else None
        return None, grad_x, None, grad_bias
