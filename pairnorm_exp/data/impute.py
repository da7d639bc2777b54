"""Ways to fill in missing features.

Each gets a graph whose missing values are already zero, and observed: (nodes, features) bool. So none can see a hidden
value. Each returns the filled features. Those that diffuse are in `diffusion.py`.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..plan import targets
from ..plan.component import Component
from .graph import Graph

Filling = TypeVar("Filling", bound=Callable[..., Tensor])

BLOCK_COLUMNS = 128  # diffusion treats each feature alone, so it runs on blocks of columns that stay in the cache
_PLUG_IN_COPIES = 13  # a guess: as many as the largest built-in filling needs


def needs(copies: float) -> Callable[[Filling], Filling]:
    """Notes on a filling how many copies of the dense features it holds at most."""

    def note(filling: Any) -> Any:
        filling.copies = copies
        return filling

    return note


def copies_made_by(filling: Component, features: int) -> float:
    """Returns how many copies of the dense features the filling holds at most, with four of a block of columns."""
    copies = getattr(targets.locate(filling.target), "copies", _PLUG_IN_COPIES) if filling.built_in else _PLUG_IN_COPIES
    return copies + 4 * min(1, BLOCK_COLUMNS / max(features, 1))


@needs(copies=0)
def zero(graph: Graph, observed: Tensor) -> Tensor:
    """Leaves the missing values at zero."""
    return graph.x


@needs(copies=1)
def zero_and_mask(graph: Graph, observed: Tensor) -> Tensor:
    """Leaves the missing values at zero, and adds for each column another that is 1 where it is missing."""
    return torch.cat([graph.x, ~observed], 1)


def adds_columns(filling: Component) -> bool:
    """Says whether the filling doubles the columns. It is then applied even to a graph in which nothing is missing."""
    return targets.locate(filling.target) is zero_and_mask


@needs(copies=1.5)
def mean(graph: Graph, observed: Tensor) -> Tensor:
    """Fills in each feature's mean over the nodes that have it."""
    return torch.where(observed, graph.x, graph.x.sum(0) / observed.sum(0).clamp(min=1))


@needs(copies=5)
def neighbor_mean(graph: Graph, observed: Tensor) -> Tensor:
    """Fills in the weighted mean over the neighbours that have the feature, or zero if none has it."""
    weights = graph.links.multiply(observed.float())
    return torch.where(observed, graph.x, graph.links.multiply(graph.x) / weights.where(weights > 0, 1))
