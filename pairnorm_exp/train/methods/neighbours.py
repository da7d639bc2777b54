"""Values and labels carried along the edges, for the methods that read labels. They run on the CPU."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...data import Graph

FOLDS = 10


class Neighbours:
    """One step along the weighted edges, without self-loops. x: (nodes, width)."""

    def __init__(self, graph: Graph) -> None:
        self.links, self.degree = graph.links, graph.degree[:, None]
        self.inverse = torch.where(self.degree > 0, 1 / self.degree, 0)
        self.root = self.inverse.sqrt()

    def total(self, x: Tensor) -> Tensor:
        return self.links.multiply(x)

    def mean(self, x: Tensor) -> Tensor:
        return self.total(x) * self.inverse

    def symmetric(self, x: Tensor) -> Tensor:
        return self.total(x * self.root) * self.root

    def present_mean(self, x: Tensor) -> Tensor:
        """Over the neighbours that have the value; NaN if none has."""
        return self.total(x.nan_to_num(0)) / self.total(x.isfinite().float())

    def extremes(self, x: Tensor) -> list[Tensor]:
        """The neighbours' minimum and maximum, ignoring NaN."""
        starts, ends = self.links.starts.numpy(), self.links.columns.numpy()
        linked = np.flatnonzero(np.diff(starts))
        out = np.full((2, *x.shape), np.nan, np.float32)
        for i, column in enumerate(x.T.contiguous().numpy() if len(linked) else ()):
            around = column[ends]
            out[:, linked, i] = np.fmin.reduceat(around, starts[linked]), np.fmax.reduceat(around, starts[linked])
        return list(torch.from_numpy(out))

    def spread(self, labels: Tensor, depth: int) -> list[Tensor]:
        """The labels' mass after 1, 2, 4 ... `depth` steps. From the third on, a tenth restarts at the first."""
        mass, found = labels, list[Tensor]()
        for step in range(1, depth + 1):
            mass = self.symmetric(mass) if step <= 2 else 0.9 * self.symmetric(mass) + 0.1 * found[0]
            if step & (step - 1) == 0 or step == depth:
                found.append(mass)
        return found


def shown_labels(graph: Graph) -> Tensor:
    """(nodes, classes): the train nodes' labels, and zeros elsewhere."""
    known = F.one_hot(graph.y[graph.train], graph.num_classes).float()
    return known.new_zeros(graph.num_nodes, graph.num_classes).index_copy(0, graph.train, known)


def without_own_label(graph: Graph, rows: Callable[[Tensor], Tensor]) -> Tensor:
    """`rows(labels)` for every node. A labelled node's row comes from a call in which its whole fold is unlabelled.

    Hiding its own label alone would not do for several nodes at once: it comes back over two edges.
    """
    labels = shown_labels(graph)
    out = rows(labels)
    for fold in folds(graph.train, torch.Generator().manual_seed(0)):
        out[fold] = rows(labels.index_fill(0, fold, 0))[fold]
    return out


def folds(nodes: Tensor, generator: torch.Generator | None) -> list[Tensor]:
    """Drawn without regard to the labels, which a fold's absence would otherwise betray."""
    return [fold for fold in nodes[torch.randperm(len(nodes), generator=generator)].chunk(FOLDS) if len(fold)]
