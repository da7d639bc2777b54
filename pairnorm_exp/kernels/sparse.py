"""A CSR matrix whose product with a dense matrix is differentiable and reuses its transpose."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from .cores import over_rows
from .simd import (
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
CACHED = 2**21  # bytes of x beyond which its rows are fetched ahead
_AHEAD = 12  # entries
_SLAB = 10 * 2**20  # bytes of x that the last cache holds
_ENTRIES_PER_PASS = 3  # in a row, to make another pass over the result worth it
_NO_BIAS, _WORD = np.zeros(0, np.float32), span(TILE)


@inner
def multiply_rows(
    lo: int, hi: int, width: Span, a: Csr, x: np.ndarray, bias: np.ndarray, ahead: int | None, out: np.ndarray
) -> None:
    starts, columns, values = a
    total, chunk = x.shape[1], 0
    while chunk < total:
        at = min(chunk, total - len(width))  # the last chunk overlaps the one before it
        first = load(width, bias, at) if len(bias) else splat(width, 0.0)
        for row in range(lo, hi):
            sums = first
            for p in range(item(starts, row), item(starts, row + 1)):
                if ahead is not None:
                    prefetch(width, x, item(columns, min(p + ahead, len(columns) - 1)) * total + at)
                sums = load(width, x, item(columns, p) * total + at) * item(values, p) + sums
            store(out, row * total + at, sums)
        chunk += len(width)


@inner
def _multiply_by_slabs(
    lo: int, hi: int, width: Span, a: Csr, x: np.ndarray, bias: np.ndarray, slab: int, at: np.ndarray, out: np.ndarray
) -> None:
    """The same sums in the same order, from `slab` rows of x at a time, which stay in the cache. at: for scratch."""
    starts, columns, values = a
    total, chunk = x.shape[1], 0
    while chunk < total:
        left = min(chunk, total - len(width))
        first = load(width, bias, left) if len(bias) else splat(width, 0.0)
        for limit in range(slab, len(x) + slab, slab):
            for row in range(lo, hi):
                p, end = item(starts if limit == slab else at, row), item(starts, row + 1)
                if limit == slab or (p < end and item(columns, p) < limit):
                    sums = first if limit == slab else load(width, out, row * total + left)
                    while p < end and item(columns, p) < limit:
                        sums = load(width, x, item(columns, p) * total + left) * item(values, p) + sums
                        p += 1
                    at[row] = p
                    store(out, row * total + left, sums)
        chunk += len(width)


@inner
def scatter_rows(
    lo: int, hi: int, width: Span, entries: tuple, x: np.ndarray, out: np.ndarray, dots: tuple | None
) -> None:
    (targets, sources, values), size = entries, len(width)
    for row in range(lo, hi):
        store(out, row * size, splat(width, 0.0))
    for first in range(0, len(values), TILE):
        count = min(TILE, len(values) - first)
        bits = (
            nonzero_bits(load(_WORD, values, first))
            if count == TILE
            else (np.uint64(1) << np.uint64(count)) - np.uint64(1)
        )
        while bits:
            p = first + np.int64(trailing_zeros(bits))
            bits &= bits - np.uint64(1)
            if lo <= item(targets, p) < hi:
                at, value = item(targets, p) * size, item(values, p)
                given = load(width, x, item(sources, p) * size)
                store(out, at, given * value + load(width, out, at))
                if dots is not None:
                    dots[1][p] = value * dot(given, load(width, dots[0], at))


class Sparse:
    """rows, columns, values: (entries,), sorted by row."""

    def __init__(self, rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> None:
        self.rows, self.columns, self.values, self.shape = rows, columns.contiguous(), values, shape
        self.starts = torch.searchsorted(rows.contiguous(), torch.arange(shape[0] + 1, device=rows.device))

    @classmethod
    def from_dense(cls, x: Tensor) -> "Sparse":
        rows, columns = x.nonzero(as_tuple=True)
        return cls(rows, columns, x[rows, columns], (x.shape[0], x.shape[1]))

    def to_dense(self, first: int = 0, last: int | None = None) -> Tensor:
        """The rows from `first` to before `last`."""
        last = self.shape[0] if last is None else min(last, self.shape[0])
        entries, out = slice(*self.starts[[first, last]].tolist()), self.values.new_zeros(last - first, self.shape[1])
        return out.index_put_((self.rows[entries] - first, self.columns[entries]), self.values[entries])

    def part(self, kept: Tensor) -> "Sparse":
        """With only some entries, which keep their `numbers`. kept: (entries,) bool."""
        part = Sparse(self.rows[kept], self.columns[kept], self.values[kept], self.shape)
        part.numbers = self.numbers[kept.numpy()]
        return part

    @cached_property
    def numbers(self) -> np.ndarray:
        """The entries' places in a dropout mask over the entries."""
        return np.arange(len(self.rows), dtype=np.uint32)

    @cached_property
    def row_numbers(self) -> np.ndarray:
        return array(self.rows.int())

    @cached_property
    def order(self) -> Tensor:
        """In which the transpose holds this matrix's entries."""
        return torch.argsort(self.columns, stable=True)

    @cached_property
    def transposed(self) -> "Sparse":
        return Sparse(self.columns[self.order], self.rows[self.order], self.values[self.order], self.shape[::-1])

    @cached_property
    def positions(self) -> np.ndarray:
        """Where each entry lies in the flattened dense matrix, in the 32 bits that a dropout mask reads."""
        return array(self.rows * self.shape[1] + self.columns).astype(np.uint32)

    @cached_property
    def csr(self) -> Csr:
        return array(self.starts), array(self.columns.int()), array(self.values)

    def to_torch(self, values: Tensor | None = None) -> Tensor:
        with warnings.catch_warnings(action="ignore"):  # torch calls CSR tensors a beta feature
            values = self.values if values is None else values
            return torch.sparse_csr_tensor(self.starts, self.columns, values, self.shape, check_invariants=False)

    def multiply(self, x: Tensor, values: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        """`self @ x + bias`, differentiable in x: (columns, width) and bias. `values` replace the matrix's own."""
        if x.dim() != 2 or len(x) != self.shape[1]:
            raise ValueError(f"cannot multiply a {self.shape} matrix by one of shape {tuple(x.shape)}")
        return _Product.apply(self, x, values, bias)

    def product(self, x: Tensor, values: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        """`multiply` outside autograd."""
        if not (has_kernel(x) and has_kernel(self.values) and x.numel()):
            out = self.to_torch((self.values if values is None else values).to(x.dtype)) @ x
            return out if bias is None else out + bias
        shape = self.shape[0], x.shape[1]
        out = torch.from_numpy(zeros(*shape)) if 4 * shape[0] * shape[1] > _SLAB else x.new_empty(shape)
        self.product_into(out.numpy(), array(x), *(None if one is None else array(one) for one in (values, bias)))
        return out

    def product_into(
        self, out: np.ndarray, x: np.ndarray, values: np.ndarray | None = None, bias: np.ndarray | None = None
    ) -> None:
        total = x.shape[1]
        width = span(min(64, 1 << (total.bit_length() - 1)))  # few widths, because each is compiled
        a, ahead = self.csr if values is None else (*self.csr[:2], values), _AHEAD if x.nbytes > CACHED else None
        common = len(out), width, a, x, _NO_BIAS if bias is None else bias
        slabs = min(-(-4 * len(x) * len(width) // _SLAB), len(a[1]) // (_ENTRIES_PER_PASS * len(out) or 1))
        if slabs > 1:
            over_rows(_multiply_by_slabs, *common, -(-len(x) // slabs), np.empty_like(a[0]), out)
        else:
            over_rows(multiply_rows, *common, ahead, out)

    def thinned_into(
        self, out: np.ndarray, x: np.ndarray, values: np.ndarray, transposed: bool = False, dots: tuple | None = None
    ) -> None:
        """The product for values of which dropout has zeroed many, and a width that is a multiple of `LANES`.

        dots: (y, d). Each entry that is not zero gets d = its value · (its row of x) · (its row of y, as of `out`).
        """
        ends = (self.csr[1], self.row_numbers) if transposed else (self.row_numbers, self.csr[1])
        over_rows(scatter_rows, len(out), span(x.shape[1]), (*ends, values), x, out, dots)

    def transposed_product(self, x: Tensor, values: Tensor | None = None) -> Tensor:
        return self.transposed.product(x, None if values is None else values.index_select(0, self.order))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Sparse, x: Tensor, values: Tensor | None, bias: Tensor | None) -> Tensor:
        ctx.matrix, ctx.values = matrix, values
        return matrix.product(x, values, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        _, for_x, _, for_bias = ctx.needs_input_grad
        return (
            None,
            ctx.matrix.transposed_product(grad, ctx.values) if for_x else None,
            None,
            grad.sum(0) if for_bias else None,
        )
