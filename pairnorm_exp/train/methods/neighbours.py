"""Carries values and labels along the edges, for the methods that read labels. They run on the CPU."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from ...data import Graph
from ...kernels.extremes import neighbours_extremes
from ...kernels.simd import array
from ..interface import State

Mass = TypeVar("Mass", Tensor, np.ndarray)  # (nodes, classes)
Rows = np.ndarray | slice  # node numbers
ALL_ROWS = slice(None)

_FOLDS = 10
# Each fold costs a pass over the whole graph. So a model that was trained on samples or batches predicts with fewer.
FEWER_FOLDS = 2


class Neighbours:
    """Takes one step along the weighted edges, without self-loops. x: (nodes, width)."""

    def __init__(self, graph: Graph) -> None:
        self.links = graph.links
        self.degree = graph.degree[:, None]
        self.inverse_degree = torch.where(self.degree > 0, 1 / self.degree, 0)
        self.inverse_root_degree = self.inverse_degree.sqrt()

    def total(self, x: Tensor) -> Tensor:
        return self.links.multiply(x)

    def mean(self, x: Tensor) -> Tensor:
        return self.total(x) * self.inverse_degree

    def symmetric(self, x: Tensor) -> Tensor:
        """Returns D^-½ A D^-½ · x."""
        return self.total(x * self.inverse_root_degree) * self.inverse_root_degree

    def present_mean(self, x: Tensor) -> Tensor:
        """Returns the mean over the neighbours that have the value, or NaN if none has."""
        return self.total(x.nan_to_num(0)) / self.total(x.isfinite().float())

    def extremes(self, x: Tensor) -> list[Tensor]:
        """Returns the neighbours' minimum and their maximum, ignoring NaN."""
        return [torch.from_numpy(extreme) for extreme in neighbours_extremes(self.links, array(x))]


def spread(labels: Mass, step: Callable[[Mass], Mass], depth: int) -> Iterator[Mass]:
    """Yields the labels' mass after each of `reported_steps`. `step` takes one along the edges, into a new matrix.

    From the third step on, a tenth of the mass restarts from where it was after the first.
    """
    reported = reported_steps(depth)
    mass = labels
    for number in range(1, depth + 1):
        mass = step(mass)
        if number == 1:
            restart = 0.1 * mass
        elif number > 2:
            mass *= 0.9
            mass += restart
        if number in reported:
            yield mass


def reported_steps(depth: int) -> set[int]:
    """Returns 1, 2, 4 ... up to the depth, and the depth itself."""
    return {step for step in range(1, depth + 1) if step.bit_count() == 1 or step == depth}


def shown_labels(graph: Graph) -> Tensor:
    """Returns (nodes, classes), with the train nodes' labels as `Target.encode` gives them, and zeros elsewhere."""
    known = graph.target.encode(graph.y[graph.train])
    return known.new_zeros(graph.num_nodes, known.shape[1]).index_copy(0, graph.train, known)


def without_own_label(state: State, graph: Graph, rows_from: Callable[[Tensor], Tensor]) -> Tensor:
    """Returns `rows_from(labels)`, but a train node's row comes from a call in which its whole fold is unlabelled.

    Leaving out a node's own row would not be enough, since its label comes back to it over two edges. The state may
    give the number of folds.
    """
    labels = shown_labels(graph)
    rows = rows_from(labels)
    for fold in draw_folds(graph.train, torch.Generator().manual_seed(0), count=int(state.get("folds", _FOLDS))):
        if graph.is_asked[fold].any():
            rows[fold] = rows_from(labels.index_fill(0, fold, 0))[fold]
    return rows


def logits_of_asked(graph: Graph, logits_of: Callable[[Rows], Tensor]) -> Tensor:
    """Returns a row for every node, but has `logits_of(nodes)` compute only those that are asked for."""
    if graph.asked is None:
        return logits_of(ALL_ROWS)
    logits = torch.zeros(graph.num_nodes, graph.num_classes)
    logits[graph.asked] = logits_of(np.flatnonzero(graph.asked.numpy()))
    return logits


def draw_folds(nodes: Tensor, generator: torch.Generator | None, count: int = _FOLDS) -> list[Tensor]:
    """Divides the nodes without regard to their labels, which a fold's absence would otherwise betray."""
    shuffled = nodes[torch.randperm(len(nodes), generator=generator)]
    return [fold for fold in shuffled.chunk(count) if len(fold)]
