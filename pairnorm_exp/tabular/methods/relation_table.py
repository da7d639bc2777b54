"""Turns a graph with any relations, text and times into a table with a row for each node.

A row has the columns that depend on no label, a linear model's first guess, and the labels and guesses around the
node. A train node's row is made while its whole fold is unlabelled, so its own label is not among its inputs.
Like any weights, those of the first guess are learned from train nodes of all times.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ...data import Graph
from ...data.target import Number
from ...kernels import cores
from ...kernels.randomness import thread_generator
from ...plan.costs import Footprint, Shape
from ...train.interface import State
from ...train.methods.neighbours import ALL_ROWS, Rows, draw_folds, shown_labels, spread
from .gathering import DECAYS, Blend, Gatherer, Groups, gatherers_of, ratio, with_neighbours
from .relation_columns import (
    MOST_COLUMNS,
    RELATIONS_FOR_ONE_HOP,
    RELATIONS_FOR_TWO_HOPS,
    fit_own_columns,
    label_free_columns,
    own_columns,
)
from .ridge import Design, fit_ridge

_MOST_DRAWS = 3  # of the folds
_LABEL_CELLS_FOR_DRAWS = 100_000  # train nodes × classes × draws
_BLOCKS_OF_TIME = 5  # in the first draw; each further draw has one more
_RELATIONS_IN_THE_GUESS = 12
_DENSE_WEIGHT = 0.1  # of a standardized column in the first guess, beside a row of TF-IDF whose length is 1
_MOST_DEVIATIONS = 6.0
_LARGEST_TO_SQUARE = 1e19  # in float32
_ROWS_IN_CACHE = 256
_PAIRED_RELATIONS = 3
_FEW_CLASSES = 4
_MOST_SHARE_TO_PICK = 0.5  # of the nodes. If more are in use, it is quicker to take all
_LEAST_SHARE = 0.02  # the first guess ignores smaller ones, so that its time is linear in the classes


class Fold(NamedTuple):
    """Some train nodes, and the labels that are hidden while their rows are made."""

    nodes: np.ndarray
    hidden: np.ndarray  # these nodes and, with times, all later ones


class Scaling(NamedTuple):
    """The means and spreads of some columns."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, least_spread: float = 1e-6) -> "Scaling":
        """Measures the rows, which may have NaN.

        A column that is constant or empty gets an infinite spread. Nothing is learned about it, so whatever values
        other rows have there become 0.
        """
        values = torch.from_numpy(rows)
        centre = values.nanmean(0).nan_to_num(0)
        spread = (values - centre).square_().nanmean(0).sqrt().nan_to_num(0)
        varies = spread > 1e-6 * centre.abs()
        return cls(centre.numpy(), spread.clamp(min=least_spread).where(varies, torch.inf).numpy())

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """Returns the standardized rows, with 0 for NaN. Far out in the tails, values grow as their logarithm."""
        out = np.empty_like(rows)
        for first in range(0, len(rows), _ROWS_IN_CACHE):
            block = slice(first, first + _ROWS_IN_CACHE)
            z = torch.from_numpy((rows[block] - self.centre) / self.spread).nan_to_num_(0)
            out[block] = _MOST_DEVIATIONS * _asinh(z / _MOST_DEVIATIONS)
        return out


def _asinh(z: Tensor) -> Tensor:
    """Returns what `torch.asinh` does, in less time. Values above `_LARGEST_TO_SQUARE` saturate."""
    size = z.abs().clamp_(max=_LARGEST_TO_SQUARE)
    square = size.square()
    return (size + square / (1 + (1 + square).sqrt())).log1p().copysign(z)


class RelationTable:
    """The rows of one graph.

    Args:
        state: what `fit` has learned, on this graph or on another.
        depth: the number of steps over which labels are spread.
        label_columns: about how many columns may depend on labels. The least useful relations get none.
    """

    def __init__(self, graph: Graph, state: State, depth: int, label_columns: int) -> None:
        self.graph = graph
        self.state = state
        self.depth = depth
        self.label_columns = label_columns
        self.labels = shown_labels(graph).numpy()
        self.times = graph.context.times
        in_given_order = gatherers_of(graph)
        self.gatherers = [in_given_order[number] for number in state["by_usefulness"].tolist()]
        self.blend = Blend(in_given_order, state["blend"].tolist())
        self.in_use = _nodes_in_use(graph)  # `label_free` and the design have rows for these only
        self.label_free = label_free_columns(own_columns(state, graph), self.gatherers, self.times, self.in_use)

    @classmethod
    def fit(cls, graph: Graph, depth: int, label_columns: int) -> "RelationTable":
        """Learns from the train nodes all that the rows depend on. It is then in the table's `state`."""
        train = graph.train.numpy()
        labels = shown_labels(graph).numpy()
        state = fit_own_columns(graph) | _judge_relations(gatherers_of(graph), labels, train)
        table = cls(graph, state, depth, label_columns)
        scaling = Scaling.of(table.label_free[train])
        table.state["free_centre"] = torch.from_numpy(scaling.centre)
        table.state["free_spread"] = torch.from_numpy(scaling.spread)
        table.state["ridge"] = torch.from_numpy(table._fit_guess(table._design(labels), train))
        return table

    def for_training(self) -> tuple[np.ndarray, Tensor, int]:
        """Returns rows to train on, their nodes, and how often each train node is among them."""
        graph = self.graph
        draws = int(np.clip(_LABEL_CELLS_FOR_DRAWS // (len(graph.train) * self.labels.shape[1]), 1, _MOST_DRAWS))
        folds = [fold for draw in range(draws) for fold in self._folds(draw)]
        rows = np.concatenate([self.rows_of_fold(fold) for fold in folds])
        return rows, torch.from_numpy(np.concatenate([fold.nodes for fold in folds])), draws

    def rows_of_fold(self, fold: Fold) -> np.ndarray:
        """Returns the rows of a fold's nodes. Even the first guess is fitted without them."""
        shown = _without(self.labels, fold.hidden)
        design = self._design(shown)
        ridge = self._fit_guess(design, np.setdiff1d(self.graph.train.numpy(), fold.nodes))
        return self._rows(fold.nodes, shown, design.multiply(ridge))

    def for_prediction(self, nodes: Rows = ALL_ROWS) -> np.ndarray:
        """Returns the rows of these nodes. That of a train node is made while its whole fold is unlabelled."""
        rows = self._rows_with_fitted_guess(nodes, self.labels)
        if self.times is not None:  # no path leads from a node back to it
            return rows
        numbers = np.arange(self.graph.num_nodes)[nodes]
        for fold in draw_folds(self.graph.train, torch.Generator().manual_seed(0)):
            in_fold = np.isin(numbers, fold.numpy())
            if in_fold.any():
                rows[in_fold] = self._rows_with_fitted_guess(numbers[in_fold], _without(self.labels, fold.numpy()))
        return rows

    def _rows_with_fitted_guess(self, nodes: Rows, shown: np.ndarray) -> np.ndarray:
        guess = np.zeros_like(shown)
        guess[self.in_use] = self._design(shown).multiply(self.state["ridge"].numpy())
        return self._rows(nodes, shown, guess)

    def _folds(self, draw: int) -> Iterator[Fold]:
        """Yields folds that together have each train node once.

        With times they are periods, which see only the labels from before they began. That is how test nodes see the
        train labels, so the model does not come to rely on recent ones.
        """
        if self.times is None:
            for nodes in draw_folds(self.graph.train, thread_generator()):
                yield Fold(nodes.numpy(), hidden=nodes.numpy())
            return
        train = self.graph.train.numpy()
        times = self.times[train]
        blocks = _BLOCKS_OF_TIME + draw
        starts = np.unique(np.quantile(times, np.arange(blocks) / blocks, method="lower"))
        for start, end in zip(starts, [*starts[1:], math.inf], strict=True):
            yield Fold(train[(times >= start) & (times < end)], hidden=train[times >= start])

    @cached_property
    def _standardized(self) -> np.ndarray:
        scaling = Scaling(self.state["free_centre"].numpy(), self.state["free_spread"].numpy())
        return np.hstack([_DENSE_WEIGHT * scaling.apply(self.label_free), np.ones_like(self.label_free[:, :1])])

    def _design(self, shown: np.ndarray) -> Design:
        """Returns what the first guess reads: the label-free columns, the words, and the neighbours' labels.

        With times it reads no labels, since those next to a train node are more recent than a test node has.
        """
        words = self.graph.context.words
        blocks = [scipy.sparse.csr_array((len(shown), 0), dtype=np.float32) if words is None else words]
        if self.times is None:
            blocks += [_sparse_shares(gatherer, shown) for gatherer in self.gatherers[:_RELATIONS_IN_THE_GUESS]]
        sparse = scipy.sparse.hstack(blocks, format="csr")
        return Design(self._standardized, sparse if self.in_use is ALL_ROWS else sparse[self.in_use])

    def _fit_guess(self, design: Design, nodes: np.ndarray) -> np.ndarray:
        return fit_ridge(design.of_rows(nodes), self.labels[nodes])

    def _rows(self, nodes: Rows, shown: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """Returns the rows of nodes whose own labels are not shown. shown, guess: (all nodes, classes)."""
        cores.check()
        is_shown = shown.any(1, keepdims=True)
        beliefs = np.where(is_shown, shown, self._as_beliefs(guess))
        parts = [_informative(guess[nodes]), *self._spread(shown, nodes)]
        around = self.blend.mean(beliefs)
        parts += [_informative(around[nodes]), _informative(self.blend.mean(np.nan_to_num(around), nodes))]

        has_label = np.asarray(is_shown, np.float32)
        errors = np.where(is_shown, _informative(shown - guess), 0)
        columns_left = self.label_columns - sum(part.shape[1] for part in parts)
        for gatherer in self.gatherers:
            of_relation = self._label_columns_of(gatherer, nodes, shown, has_label, beliefs=beliefs, errors=errors)
            columns_left -= sum(part.shape[1] for part in of_relation)
            if columns_left < 0:
                break
            parts += of_relation
        if shown.shape[1] <= _FEW_CLASSES:
            parts += self._over_two_relations(shown, nodes)
        places = nodes if isinstance(self.in_use, slice) else np.searchsorted(self.in_use, np.arange(len(shown))[nodes])
        return np.hstack([self.label_free[places], *parts])

    def _label_columns_of(
        self,
        gatherer: Gatherer,
        nodes: Rows,
        shown: np.ndarray,
        has_label: np.ndarray,
        beliefs: np.ndarray,
        errors: np.ndarray,
    ) -> list[np.ndarray]:
        """Returns what the nodes' neighbours in one relation tell of their labels.

        Args:
            has_label: 1 for each node whose label is shown, and else 0.
            beliefs: each node's label if it is shown, and else the guess of it.
            errors: by how much the guess misses each shown label.
        """
        classes = shown.shape[1]
        mass = gatherer.total(has_label, nodes)
        columns = [np.log1p(mass), _informative(gatherer.mean(beliefs, nodes))]
        has_room_for_shares = len(self.gatherers) * classes < self.label_columns / 4
        if has_room_for_shares:
            columns.append(ratio(_informative(gatherer.total(shown, nodes)), mass))
        if classes <= _FEW_CLASSES:
            columns.append(gatherer.total(errors, nodes) / (1 + mass))
        if isinstance(gatherer, Groups) and not isinstance(self.graph.target, Number):
            columns += _group_by_group(gatherer, shown, nodes)
        return columns

    def _as_beliefs(self, guess: np.ndarray) -> np.ndarray:
        """Turns a linear model's outputs into rows like encoded labels."""
        if isinstance(self.graph.target, Number):
            return guess
        weights = np.maximum(guess, 1e-3)
        if guess.shape[1] > 2:  # a linear model spreads its outputs over many classes, so they are sharpened
            weights **= 3
        return weights / weights.sum(1, keepdims=True)

    def _spread(self, shown: np.ndarray, nodes: Rows) -> Iterator[np.ndarray]:
        """Yields the labels' shares and mass after 1, 2, 4 ... steps over all relations."""
        if self.times is None:
            inverse_root = 1 / np.sqrt(np.maximum(self.blend.degree, 1e-6))
        else:  # the earliest nodes have the degree 0, but still send their labels
            inverse_root = 1 / np.sqrt(1 + self.blend.degree)

        def step(mass: np.ndarray) -> np.ndarray:
            gathered = self.blend.total(mass * inverse_root)
            gathered *= inverse_root
            return gathered

        for mass in spread(shown, step, self.depth):
            total = mass[nodes].sum(1, keepdims=True)
            yield ratio(_informative(mass[nodes]), total)
            yield np.sqrt(np.maximum(total, 0))

    def _over_two_relations(self, shown: np.ndarray, nodes: Rows) -> Iterator[np.ndarray]:
        """Yields the labels' shares at the end of one step in one relation and another in a second."""
        paired = self.gatherers[:_PAIRED_RELATIONS]
        for first in paired:
            after_one = np.nan_to_num(first.mean(shown))
            for second in paired:
                mass = second.total(after_one, nodes)
                yield ratio(_informative(mass), mass.sum(1, keepdims=True))


def _nodes_in_use(graph: Graph) -> Rows:
    """Returns the nodes whose first guess the rows of the asked nodes may read.

    A guess stands in for a label that is not shown, at any distance. That of a train node is read only next to it.
    """
    if graph.asked is None or (not graph.has_times and graph.asked[graph.train].any()):  # then whole folds are hidden
        return ALL_ROWS
    has_no_label = np.ones(graph.num_nodes, bool)
    has_no_label[graph.train.numpy()] = False
    is_in_use = has_no_label | with_neighbours(graph, graph.asked.numpy())
    return np.flatnonzero(is_in_use) if is_in_use.mean() < _MOST_SHARE_TO_PICK else ALL_ROWS


def _without(labels: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    shown = labels.copy()
    shown[hidden] = 0
    return shown


def _informative(by_class: np.ndarray) -> np.ndarray:
    """Leaves out the first of two columns, which says the same as the second."""
    return by_class[:, 1:] if by_class.shape[1] == 2 else by_class


def _group_by_group(groups: Groups, shown: np.ndarray, nodes: Rows) -> list[np.ndarray]:
    """Returns columns in which each of a node's groups counts once, whatever its size.

    They are the share of the groups in which each class occurs, the classes' log likelihood as naive Bayes sums it,
    and how many and how large the groups are.
    """
    classes = shown.shape[1]
    counts = groups.of_groups(shown)
    sizes = np.maximum(groups.of_groups(np.ones_like(shown[:, :1])), 1)
    memberships = groups.over_groups(np.ones_like(sizes), nodes)
    log_likelihood = np.log((classes * counts + 1) / (counts.sum(1, keepdims=True) + 1))
    return [
        ratio(groups.over_groups(np.hstack([counts > 0, np.log(sizes), 1 / sizes]), nodes), memberships),
        ratio(groups.over_groups(log_likelihood, nodes), np.sqrt(memberships)),
        np.log1p(memberships),
    ]


def _sparse_shares(gatherer: Gatherer, shown: np.ndarray) -> scipy.sparse.csr_array:
    """Returns the shares of the labels among each node's neighbours, shrunk where there are few."""
    linked = np.flatnonzero(gatherer.degree)
    mass = gatherer.total(shown, linked)
    all_shares = mass / (0.5 + mass.sum(1, keepdims=True))
    if shown.shape[1] > _FEW_CLASSES:
        all_shares[all_shares < _LEAST_SHARE] = 0
    shares = scipy.sparse.coo_array(all_shares)
    return scipy.sparse.csr_array((shares.data, (linked[shares.row], shares.col)), shape=shown.shape)


def _judge_relations(gatherers: list[Gatherer], labels: np.ndarray, train: np.ndarray) -> State:
    """Orders the relations by how much the neighbours' labels tell, and weights them by how often these agree.

    Both compare a train node's label with the mean label around it, each less the mean of all train labels. The
    usefulness is their squared covariance, over the largest variance of the labels around. The agreement is the slope
    of the labels around against the node's own.
    """
    base_rates = labels[train].mean(0)
    usefulness = []
    agreement = []
    for gatherer in gatherers:
        mass = gatherer.total(labels, train)
        is_reached = mass.sum(1) > 1e-6
        around = mass[is_reached] / mass[is_reached].sum(1, keepdims=True) - base_rates
        own = labels[train[is_reached]] - base_rates
        usefulness.append(np.square(own.T @ around).sum() / (1e-6 + np.linalg.norm(around.T @ around, 2)))
        agreement.append((own * around).sum() / (1 + np.square(own).sum()))
    # Rounding keeps the processor from breaking ties.
    weights = np.clip(agreement, 0.01, 1).round(4) ** 2
    relative_usefulness = (np.array(usefulness) / (1e-9 + max(usefulness))).round(4)
    return {
        "by_usefulness": torch.from_numpy(np.argsort(-relative_usefulness, kind="stable")),
        "blend": torch.from_numpy(weights / weights.max()),
    }


def _table_width(shape: Shape, label_columns: int) -> int:
    """Returns a bound of the number of columns."""
    gatherers = len(DECAYS) * shape.relations if shape.has_times else shape.relations
    classes = max(shape.classes, 2)
    copies = 1 + min(gatherers, RELATIONS_FOR_ONE_HOP) + min(gatherers, RELATIONS_FOR_TWO_HOPS) ** 2
    label_free = min(MOST_COLUMNS, copies * (shape.features + 1 + 2 * RELATIONS_FOR_TWO_HOPS))
    fixed = 12 * (classes + 1)  # the guess, the beliefs around a node, and the labels after each reported step
    return label_free + 3 * gatherers + max(fixed, min(label_columns, fixed + 4 * gatherers * (classes + 1)))


def table_footprint(shape: Shape, label_columns: int) -> Footprint:
    """Returns what it takes to make the rows for training and for prediction."""
    rows = 3 * shape.nodes + 3 * _MOST_DRAWS * min(shape.train, 50_000)
    of_words = 8 * shape.words + 75 * 50_000 if shape.words else 0  # the TF-IDF, and the first guess's weights for it
    values = rows * _table_width(shape, label_columns) + 3.5 * shape.cells + 15 * shape.entries + of_words
    return Footprint(shape.classes, columns=values / shape.nodes)
