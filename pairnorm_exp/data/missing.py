"""These are the patterns in which features can be missing.

Each returns a mask of hidden values, as (nodes, 1) or (nodes, features). `rng` depends on the seed alone, so all
methods see the same mask, and a higher rate hides a superset of what a lower one hides.

A built-in pattern may also name `labels` or `test`, to get every node's label or the test nodes' numbers. No plug-in
gets those.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from ..plan import targets
from ..plan.component import Component
from ..plan.values import Flag, Positive
from .graph import Graph
from .matrix import dense, rows_at_once

Pattern = TypeVar("Pattern", bound=Callable[..., Tensor])


class Traits(NamedTuple):
    """What the runner has to know of a pattern before it calls it. The defaults are for a plug-in."""

    single_values: bool = True  # whether it may hide a part of a node's features
    spares_train: bool = True  # whether the train nodes may keep their features even at missing_rate=1
    reads_values: bool = True  # whether it may need the features as a dense matrix
    after_training: bool = False  # whether its mask applies only when the test nodes are scored


def _with_traits(traits: Traits) -> Callable[[Pattern], Pattern]:
    def note(pattern: Any) -> Any:
        pattern.traits = traits
        return pattern

    return note


def traits_of(pattern: Component) -> Traits:
    """Returns what a built-in pattern declares. For a plug-in, it returns the traits that cost the most."""
    return getattr(targets.locate(pattern.target), "traits", Traits()) if pattern.built_in else Traits()


def privileged_arguments(pattern: Component, labels: Tensor | None, test: Tensor | None) -> dict[str, Tensor | None]:
    """Returns the labels or the test nodes, if a built-in pattern names them as arguments."""
    if not pattern.built_in:
        return {}
    offered = {"labels": labels, "test": test}
    return {name: offered[name] for name in targets.asked_for(targets.locate(pattern.target), offered)}


_WHOLE_NODES = Traits(single_values=False, reads_values=False)


@_with_traits(_WHOLE_NODES)
def outside_train(graph: Graph, rate: float, rng: np.random.Generator) -> Tensor:
    """Hides ⌊rate · m⌋ of the m nodes outside the train set, as the PairNorm paper does."""
    return _hide_first_nodes(graph, rate, _shuffled_outside_train(graph, rng))


@_with_traits(_WHOLE_NODES._replace(spares_train=False))
def anywhere(graph: Graph, rate: float, rng: np.random.Generator) -> Tensor:
    """Hides whole nodes, which may be train nodes too."""
    return _hide_first_nodes(graph, rate, _shuffled_nodes(graph, rng))


@_with_traits(_WHOLE_NODES)
def low_degree(graph: Graph, rate: float, rng: np.random.Generator) -> Tensor:
    """Hides the nodes outside the train set that have the fewest links, as in a cold start. Ties fall at random."""
    nodes = _shuffled_outside_train(graph, rng)
    degree = torch.bincount(graph.edge_index[1], minlength=graph.num_nodes)  # with times, of links to earlier nodes
    fewest_links_first = nodes[degree[nodes].argsort(stable=True)]
    return _hide_first_nodes(graph, rate, fewest_links_first)


@_with_traits(Traits(reads_values=False))
def entries(graph: Graph, rate: float, rng: np.random.Generator, spare_train: Flag = True) -> Tensor:
    """Hides each single value with probability `rate`. With `spare_train`, the train nodes keep all theirs."""
    hidden = torch.empty(graph.num_nodes, graph.num_features, dtype=torch.bool)
    for block in hidden.split(rows_at_once(graph.num_features)):  # all draws at once would take four bytes a value
        draws = rng.random(block.shape, dtype=np.float32)
        block.copy_(torch.from_numpy(draws < rate))
    if spare_train:
        hidden[graph.train] = False
    return hidden


@_with_traits(_WHOLE_NODES._replace(spares_train=False))
def by_class(graph: Graph, rate: float, rng: np.random.Generator, labels: Tensor, ratio: Positive = 10.0) -> Tensor:
    """Hides ⌊rate · n⌋ of all n nodes, of which those of the last class are `ratio` times as likely as the first's.

    The other classes lie evenly between the two, and the nodes without a label in the middle.
    """
    place = torch.where(labels >= 0, labels / (graph.num_classes - 1), 0.5)
    return _hide_first_nodes(graph, rate, _drawn_order(ratio**place, rng))


@_with_traits(Traits(spares_train=False))
def by_value(graph: Graph, rate: float, rng: np.random.Generator, ratio: Positive = 10.0) -> Tensor:
    """Hides ⌊rate · n⌋ values of each column, of which the largest is `ratio` times as likely as the smallest.

    The other values lie between the two by their rank, so the column's unit does not matter.
    """
    columns = dense(graph.features).T
    hidden = torch.zeros(graph.num_features, graph.num_nodes, dtype=torch.bool)
    count = _share_of(graph.num_nodes, rate)
    step = rows_at_once(graph.num_nodes)
    for values, block in zip(columns.split(step), hidden.split(step), strict=True):
        order = _drawn_order(ratio ** _ranks_from_0_to_1(values), rng)
        block.scatter_(1, order[:, :count], True)
    return hidden.T.contiguous()


@_with_traits(_WHOLE_NODES._replace(after_training=True))
def test_only(graph: Graph, rate: float, rng: np.random.Generator, test: Tensor) -> Tensor:
    """Hides ⌊rate · m⌋ of the m test nodes, and only when they are scored. Training and validation see all features."""
    return _hide_first_nodes(graph, rate, test[rng.permutation(len(test))])


def _drawn_order(weights: Tensor, rng: np.random.Generator) -> Tensor:
    """Returns the order in which draws without replacement, each in proportion to the weights, pick a row's items."""
    waiting_times = torch.from_numpy(rng.exponential(size=weights.shape)) / weights
    return waiting_times.argsort(dim=-1, stable=True)


def _ranks_from_0_to_1(rows: Tensor) -> Tensor:
    """Ranks the values of each row. Equal ones share their mean rank, and a missing one counts as the smallest."""
    rows = rows.nan_to_num(nan=-torch.inf).contiguous()
    ordered = rows.sort().values
    doubled = torch.searchsorted(ordered, rows) + torch.searchsorted(ordered, rows, right=True) - 1
    return doubled / (2 * (rows.shape[1] - 1))


def _shuffled_nodes(graph: Graph, rng: np.random.Generator) -> Tensor:
    return torch.from_numpy(rng.permutation(graph.num_nodes))


def _shuffled_outside_train(graph: Graph, rng: np.random.Generator) -> Tensor:
    nodes = _shuffled_nodes(graph, rng)
    return nodes[~torch.isin(nodes, graph.train)]


def _share_of(count: int, rate: float) -> int:
    return int(Fraction(str(rate)) * count)  # in floats, 0.29 · 100 rounds down to 28


def _hide_first_nodes(graph: Graph, rate: float, nodes: Tensor) -> Tensor:
    hidden = torch.zeros(graph.num_nodes, 1, dtype=torch.bool)
    hidden[nodes[: _share_of(len(nodes), rate)]] = True
    return hidden
