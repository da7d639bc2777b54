"""Boosted trees (LightGBM) on propagated features and labels."""

import numpy as np
import torch
from torch import Tensor

from ...data import Graph
from ...data.matrix import row_blocks
from ...kernels.randomness import thread_generator
from ...plan.config import Training
from ...plan.costs import Footprint, Shape
from ...plan.values import Flag
from ...train.interface import Fit, Procedure, State
from ...train.methods.neighbours import FEWER_FOLDS, Neighbours, draw_folds, shown_labels, spread, without_own_label
from ...train.sampled_labels import sample_of
from .boosting import LabelledTable, boost, boosted_logits
from .quantiles import NARROW, fit_columns, ranked_columns

_KEPT_COLUMNS = 32
_COMPONENTS = 24
_DECIMALS = 4  # or the trees would split on rounding errors, which follow the order of the nodes
_FEW_TRAIN_CELLS = 100_000  # train nodes × classes, up to which the folds are drawn twice
_ROWS_AT_ONCE = 100_000

Parts = list[Tensor]  # each has a row for every node. Side by side, they are the trees' inputs


class Trees(Procedure):
    """Spreads the labels over `depth` steps, and the features over two. Without `links`, it reads no edges.

    `train.epochs` limits the rounds, and `train.patience` stops them by the validation loss. With more than two
    classes, the rate is a multiple of `train.lr` and there are fewer rounds. `train.sample_nodes` limits the rows that
    the trees learn from. Those rows also see the labels of train nodes outside the sample.
    """

    threadsafe = cpu_only = predicts_numbers = True
    takes_options = ("sample_nodes",)

    def __init__(self, features: int, classes: int, depth: int, links: Flag = True) -> None:
        super().__init__()
        self.depth = depth if links else 0
        self.classes = max(classes, 2)  # a number is encoded as two
        self.respects_time = not links

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        state = fit_columns(graph, _KEPT_COLUMNS, _COMPONENTS)
        near = Neighbours(graph)
        labels = shown_labels(graph)
        columns = ranked_columns(state, graph)
        of_features = self._from_features(near, columns, graph)

        def table_of(folds: list[Tensor]) -> LabelledTable:
            """Each fold's rows are made while its own labels are hidden."""
            rows = []
            for fold in folds:
                of_labels = self._from_labels(near, columns, labels.index_fill(0, fold, 0))
                rows.append(_table([*of_features, *of_labels], fold))
            return LabelledTable(np.concatenate(rows), graph.y[torch.cat(folds)])

        # Each train node is a row once for each draw of the folds.
        draws = 2 if len(graph.train) * self.classes <= _FEW_TRAIN_CELLS else 1
        folds = [fold for _ in range(draws) for fold in draw_folds(graph.train, thread_generator())]
        if settings.sample_nodes and settings.sample_nodes < len(graph.train):
            draws = 1
            folds = _first_nodes(folds, settings.sample_nodes)
            state["folds"] = torch.tensor(FEWER_FOLDS)
        train = table_of(folds)
        val = table_of([sample_of(graph.val, graph.y, settings.sample_nodes)])
        options = {"feature_fraction": min(0.3, 80 / train.values.shape[1]) if self.depth else 0.8}
        state["booster"], best_round = boost(train, val, graph, settings, draws, options)
        del train, val
        return Fit(self._logits(state, graph, near, columns, of_features), best_round, state=state)

    def predict(self, state: State, graph: Graph) -> Tensor:
        near = Neighbours(graph)
        columns = ranked_columns(state, graph)
        return self._logits(state, graph, near, columns, self._from_features(near, columns, graph))

    def _logits(self, state: State, graph: Graph, near: Neighbours, columns: Tensor, of_features: Parts) -> Tensor:
        """Returns a row for every node. Only those that are asked for are computed, a block of the table at a time."""
        of_labels = without_own_label(state, graph, lambda y: torch.cat(self._from_labels(near, columns, y), 1))
        logits = torch.zeros(graph.num_nodes, graph.num_classes)
        for nodes in graph.is_asked.nonzero().flatten().split(_ROWS_AT_ONCE):
            if len(nodes):
                logits[nodes] = boosted_logits(state["booster"], _table([*of_features, of_labels], nodes), graph.target)
        return logits

    def _from_features(self, near: Neighbours, columns: Tensor, graph: Graph) -> Parts:
        """Returns the trees' inputs that depend on no label: a node's columns, its neighbours', and the degrees."""
        share_missing = columns.new_zeros(len(columns), 1)
        if graph.observed is not None:
            present = torch.cat([rows.sum(1, keepdim=True) for rows in row_blocks(graph.observed)])
            share_missing = 1 - present / graph.num_features
        parts = [columns, share_missing]
        if self.depth:
            around = near.present_mean(columns)
            parts += [around, near.present_mean(around), near.mean(share_missing)]
            if columns.shape[1] <= NARROW:
                parts += [*near.extremes(columns), columns - around]
            parts += _from_degrees(near)
        return parts

    def _from_labels(self, near: Neighbours, columns: Tensor, labels: Tensor) -> Parts:
        """Returns the trees' inputs that depend on the shown labels, (nodes, classes)."""
        if not self.depth:
            return [columns.new_zeros(len(columns), 0)]
        counts = near.total(labels)
        share_labelled = counts.sum(1, keepdim=True) * near.inverse_degree
        votes = [_shares(mass) for mass in (counts, *spread(labels, near.symmetric, self.depth))]
        parts = [counts, share_labelled]
        if self.classes == 2:
            votes = [vote[:, 1:] for vote in votes]
            parts += [*votes, *near.extremes(votes[0]), near.present_mean(votes[0])]
            if columns.shape[1] <= NARROW:
                for in_class in labels.split(1, 1):  # how a node differs from its neighbours of this class
                    parts.append(columns - near.present_mean(columns.where(in_class > 0, torch.nan)))
        else:
            parts += [*votes, *(vote.amax(1, keepdim=True) for vote in votes)]
            # Unlabelled nodes vote too, with a sharpened guess.
            guess = _shares(votes[-1].pow(3)).nan_to_num(0)
            after_one_step = near.symmetric(labels.where(labels.any(1, keepdim=True), guess))
            parts += [_shares(after_one_step), _shares(near.symmetric(after_one_step))]
        return parts

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        own = min(shape.features, _KEPT_COLUMNS + _COMPONENTS)
        of_features, of_labels = own, 0
        if self.depth:
            of_features = (6 if own <= NARROW else 3) * own + 12
            of_labels = 9 * self.classes + 8 + (2 * min(own, NARROW) if self.classes == 2 else 0)
        second_draw = min(shape.train, _FEW_TRAIN_CELLS // self.classes)
        # Each table is copied once while it is put together. Those for training are freed before it predicts.
        table_rows = 2 * max(shape.train + second_draw + shape.val, min(shape.nodes, _ROWS_AT_ONCE))
        tables = (of_features + of_labels) * table_rows / shape.nodes
        # The labels' columns are held three times while the folds take turns.
        return Footprint(self.classes, columns=1.5 * of_features + 3 * of_labels + tables)


def _table(parts: Parts, nodes: Tensor) -> np.ndarray:
    """Returns these nodes' rows of the trees' inputs."""
    return torch.cat([part[nodes] for part in parts], 1).round_(decimals=_DECIMALS).numpy()


def _first_nodes(folds: list[Tensor], count: int) -> list[Tensor]:
    """Returns the first folds, the last of them cut short, so that they hold so many nodes."""
    kept = []
    for fold in folds:
        if count > 0:
            kept.append(fold[:count])
        count -= len(fold)
    return kept


def _from_degrees(near: Neighbours) -> list[Tensor]:
    """Returns columns that describe a node's place in the graph, from its own degree and those around it."""
    size = near.degree.log1p()
    sizes_around = near.mean(size)
    deviation = (near.mean(size.square()) - sizes_around.square()).clamp(min=0).sqrt()
    inflow = near.total(near.inverse_degree)
    of_sizes = [size, sizes_around, near.mean(sizes_around), size - sizes_around, deviation, *near.extremes(size)]
    return [*of_sizes, inflow, near.mean(inflow), near.mean(near.inverse_degree)]


def _shares(mass: Tensor) -> Tensor:
    """Returns rows that sum to one, or NaN where nothing arrived."""
    return mass / mass.sum(1, keepdim=True)
