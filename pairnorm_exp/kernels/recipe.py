"""Describes a pass of the kernels in `pointwise.py`, says which passes they can do, and runs one on a tensor."""

from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

from . import NO_NORM
from .simd import LANES, TILE

IDENTITY, RELU, ELU = range(3)
_WIDEST_NORM = 256


class Recipe(NamedTuple):
    """Says which norm, activation and dropout mask a pass applies."""

    norm: int  # NO_NORM, SHARED_FACTOR or ROW_FACTOR
    scale: float
    eps: float
    activation: int  # IDENTITY, RELU or ELU
    key: int  # of the dropout mask
    cut: int  # masks.threshold(p)
    gain: float  # 1 / (1 - p)


def fuses_norm(width: int) -> bool:
    """Says whether the kernels can normalize rows of this width."""
    return width % LANES == 0 and width <= _WIDEST_NORM


def fuses_product(*widths: int) -> bool:
    """Says whether the kernels can multiply by weights of these widths. A row must fit the bits of one word."""
    return all(width % LANES == 0 and width <= TILE for width in widths)


def pointwise(x: Tensor, recipe: Recipe, weight: Tensor | None = None) -> Tensor:
    """Returns x after the recipe's steps, multiplied by `weight` if that is given. It is differentiable.

    Args:
        x: (nodes, width), float32 on the CPU.
    """
    from .pointwise import Pointwise  # SGC's fast path builds its model, and never calls it

    if weight is not None:
        if fuses_product(*weight.shape):
            return Pointwise.apply(x, recipe, weight)
        return pointwise(x, recipe) @ weight
    if recipe.norm != NO_NORM:
        return Pointwise.apply(x, recipe, None)

    # Rows matter only to a norm. So x is cut into rows of `TILE` values, and one compiled kernel serves every width.
    padding = -x.numel() % TILE
    flat = F.pad(x.flatten(), (0, padding)) if padding else x
    out = Pointwise.apply(flat.reshape(-1, TILE), recipe, None)
    return out.flatten()[: x.numel()].view(x.shape)
