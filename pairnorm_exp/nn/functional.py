"""The steps between two convolutions: norm, activation and dropout. On a CPU, one kernel does them in one pass."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..data import Graph
from ..data.matrix import Matrix, dense, rows_at_once
from ..kernels import NO_NORM, allowance, masks
from ..kernels.recipe import ELU, IDENTITY, RELU, Recipe, fuses_norm, pointwise
from ..kernels.simd import has_kernel
from ..kernels.sparse import Sparse
from ..plan import numerics
from .norms import treats_rows_alone
from .promises import promises_of

_ACTIVATIONS: dict[int, Callable[[Tensor], Tensor]] = {IDENTITY: nn.Identity(), RELU: F.relu, ELU: F.elu}


class SparseInput(NamedTuple):
    """Sparse input features after dropout."""

    matrix: Sparse
    values: Tensor | None  # in place of the matrix's own

    def __matmul__(self, weight: Tensor) -> Tensor:
        return self.matrix.multiply(weight, self.values)


class Deferred(NamedTuple):
    """A hidden layer's output, which is worked out in the same pass as its product with the next weights."""

    x: Tensor
    recipe: Recipe

    def __matmul__(self, weight: Tensor) -> Tensor:
        return pointwise(self.x, self.recipe, weight)


Features = Tensor | SparseInput | Deferred  # all that a layer needs of its input is `x @ weight`


def dropout(x: Tensor, p: float) -> Tensor:
    """Does what `F.dropout` does to a matrix, with cheaper random numbers. Pass p = 0 in evaluation."""
    return activate(x, None, IDENTITY, p)


def input_dropout(x: Matrix, graph: Graph, p: float) -> Features:
    """Applies `dropout` before a first layer. If x is the graph's own sparse features, its zeros are skipped."""
    values = x.values if isinstance(x, Sparse) else x
    may_stay_sparse = graph.has_features(x) and has_kernel(values) and not values.requires_grad
    matrix = graph.sparse_x if may_stay_sparse else None
    if matrix is None:
        return dropout(dense(x), p)
    if not p:
        return SparseInput(matrix, None)
    kept = masks.drop_at(matrix.csr[2], matrix.positions, masks.draw_key(), masks.threshold(p), 1 / (1 - p))
    return SparseInput(matrix, torch.from_numpy(kept))


def activate(x: Tensor, norm: nn.Module | None, activation: int, p: float) -> Tensor:
    """Applies the norm, the activation and dropout to x: (nodes, width)."""
    result = activate_later(x, norm, activation, p)
    return result if isinstance(result, Tensor) else pointwise(result.x, result.recipe)


def activate_later(x: Tensor, norm: nn.Module | None, activation: int, p: float) -> Tensor | Deferred:
    """Does what `activate` does, but leaves the work to the next product with weights where a kernel can do both."""
    may_fuse = numerics.is_as_recorded() or allowance.current().trusts_kernels
    if not (may_fuse and has_kernel(x)):
        return _activate_plainly(x, norm, activation, p)
    fused_norm = promises_of(norm).fused
    if norm is not None and (fused_norm is None or not fuses_norm(x.shape[1])):
        x = _normalized(x, norm)
        norm, fused_norm = None, None
    if not (fused_norm or activation or p):
        return x
    if not has_kernel(x):  # the norm has changed its type
        return _activate_plainly(x, None, activation, p)
    key = masks.draw_key() if p else 0
    return Deferred(x, recipe(norm, activation, key, p))


def _normalized(x: Tensor, norm: nn.Module) -> Tensor:
    """Returns norm(x). Where that is the same, it works in pieces, so that the norm's own tensors stay small."""
    if torch.is_grad_enabled() or not treats_rows_alone(norm):
        return norm(x)
    out = torch.empty_like(x)
    rows = rows_at_once(x.shape[1])
    for piece, its_place in zip(x.split(rows), out.split(rows), strict=True):
        its_place.copy_(norm(piece))
    return out


def _activate_plainly(x: Tensor, norm: nn.Module | None, activation: int, p: float) -> Tensor:
    if norm is not None:
        x = _normalized(x, norm)
    x = _ACTIVATIONS[activation](x)
    if not p:
        return x
    return x * masks.keep_mask(masks.draw_key(), x.shape, p, x.device) / (1 - p)


def recipe(norm: Any, activation: int, key: int, p: float) -> Recipe:
    """Describes the three steps to the kernel. `norm` is one that the kernel knows, or None."""
    kind = promises_of(norm).fused or NO_NORM
    scale, eps = (1.0, 0.0) if kind == NO_NORM else (float(norm.scale), float(norm.eps))
    return Recipe(kind, scale, eps, activation, key, masks.threshold(p), 1 / (1 - p))
