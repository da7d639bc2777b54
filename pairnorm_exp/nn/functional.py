"""The steps between two convolutions, fused where a kernel exists."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..data import Graph
from ..data.matrix import Matrix, dense
from ..kernels import NO_NORM, masks
from ..kernels.pointwise import ELU, IDENTITY, RELU, Recipe, fuses_norm, pointwise
from ..kernels.simd import has_kernel
from ..kernels.sparse import Sparse
from ..plan.numerics import is_as_recorded
from .norms import declared

_ACTIVATIONS: dict[int, Callable[[Tensor], Tensor]] = {IDENTITY: nn.Identity(), RELU: F.relu, ELU: F.elu}


class SparseInput(NamedTuple):
    """Sparse input features after dropout."""

    matrix: Sparse
    values: Tensor | None

    def __matmul__(self, weight: Tensor) -> Tensor:
        return self.matrix.multiply(weight, self.values)


class Deferred(NamedTuple):
    """A hidden layer's output, worked out in the same pass as its product with the next weights."""

    x: Tensor
    recipe: Recipe

    def __matmul__(self, weight: Tensor) -> Tensor:
        return pointwise(self.x, self.recipe, weight)


Features = Tensor | SparseInput | Deferred  # all that a layer needs of its input is `x @ weight`


def dropout(x: Tensor, p: float) -> Tensor:
    """`F.dropout` for a matrix, with cheaper random numbers. Pass p = 0 in evaluation."""
    return activate(x, None, IDENTITY, p)


def input_dropout(x: Matrix, graph: Graph, p: float) -> Features:
    """`dropout` for a first layer: if x is the graph's own sparse features, zeros are skipped."""
    values = x.values if isinstance(x, Sparse) else x
    matrix = graph.sparse_x if graph.has_features(x) and has_kernel(values) and not values.requires_grad else None
    if matrix is None:
        return dropout(dense(x), p)
    if not p:
        return SparseInput(matrix, None)
    kept = masks.drop_at(matrix.csr[2], matrix.positions, masks.draw_key(), masks.threshold(p), 1 / (1 - p))
    return SparseInput(matrix, torch.from_numpy(kept))


def activate(x: Tensor, norm: nn.Module | None, activation: int, p: float) -> Tensor:
    """Norm, activation, dropout. x: (nodes, width)."""
    result = activate_later(x, norm, activation, p)
    return result if isinstance(result, Tensor) else pointwise(*result)


def activate_later(x: Tensor, norm: nn.Module | None, activation: int, p: float) -> Tensor | Deferred:
    fuses = has_kernel(x) and is_as_recorded()
    kind = declared(norm, "fused") if fuses else None
    kind = None if kind and not fuses_norm(x.shape[1]) else kind
    if norm is not None and kind is None:
        x = norm(x)
    key = masks.draw_key() if p else 0
    if not fuses or not (kind or activation or p):
        x = _ACTIVATIONS[activation](x)
        return x * masks.keep_mask(key, x.shape, p, x.device) / (1 - p) if p else x
    return Deferred(x, recipe(norm if kind else None, activation, key, p))


def recipe(norm: Any, activation: int, key: int, p: float) -> Recipe:
    """norm: one that is fused, or None."""
    kind = declared(norm, "fused", NO_NORM)
    scale, eps = (float(norm.scale), float(norm.eps)) if kind else (1.0, 0.0)
    return Recipe(kind, scale, eps, activation, key, masks.threshold(p), 1 / (1 - p))
