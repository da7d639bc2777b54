"""Turns a dataset into the graph of one seed and split. Features are hidden first, then normalized, then filled in."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import ConfigError, Overflow, described
from ..kernels.randomness import seeded
from ..kernels.sparse import Sparse
from ..plan import targets
from ..plan.component import Component
from ..plan.trial import NO_IMPUTATION, Inputs
from .dataset import Dataset, Split, hops_from
from .graph import LABEL_COLUMN, Graph
from .impute import adds_columns
from .matrix import Matrix, dense, row_blocks, rows_of
from .missing import privileged_arguments, traits_of
from .target import Number, only_labels_where


@dataclass(frozen=True, eq=False)
class RawGraph:
    """A graph whose features are as they were read. Each method scales and fills them in its own way."""

    graph: Graph
    observed: Tensor  # (nodes, features) or (nodes, 1): False where a value is missing or hidden
    is_new: Tensor | None = None  # (nodes,): the nodes that a fitted model was not fitted with, if there are any

    def asking_for(self, nodes: Tensor) -> "RawGraph":
        """Returns the graph in which the logits of only these nodes are wanted. They are numbers, or a mask."""
        asked = torch.zeros(self.graph.num_nodes, dtype=torch.bool)
        asked[nodes] = True
        return replace(self, graph=replace(self.graph, asked=asked))

    def hiding_own_labels(self) -> "RawGraph":
        """Returns the graph with `hides_own_labels` set, for scoring labelled rows that were not trained on."""
        return replace(self, graph=replace(self.graph, hides_own_labels=True))


@dataclass(frozen=True, eq=False)
class ScoringGraph:
    """The graph on which the test nodes are scored, where that is not the one that a model is fitted on."""

    graph: Graph  # with every node
    fitted_nodes: Tensor  # the numbers in this graph of the other graph's nodes


@dataclass(frozen=True, eq=False)
class Problem:
    """A graph to fit a method on, and what only scoring may see."""

    graph: Graph
    labels: Tensor  # (nodes,), with the test labels
    split: Split
    hops: Tensor  # (nodes,): the distance to the nearest node with features, or -1 if there is none
    scoring: ScoringGraph | None = None


def has_scoring_graph(dataset: Dataset, pattern: Component) -> bool:
    """Says whether the test nodes are scored on another graph than the one that a model is fitted on."""
    return dataset.inductive or traits_of(pattern).after_training


def prepare(dataset: Dataset, inputs: Inputs) -> Problem:
    """Returns the problem that the trials with these inputs share."""
    dataset = dataset.of_fold(inputs.fold)
    split = dataset.splits[inputs.fold]
    # Hiding comes first: a row's sum or a column's spread would otherwise betray the hidden values.
    raw = hide(dataset, inputs)
    hops = hops_from(raw.observed.any(1), dataset.edge_index)
    if not has_scoring_graph(dataset, inputs.missing_pattern):
        return Problem(graph=scale_and_fill(raw, inputs), labels=dataset.y, split=split, hops=hops)

    to_fit, fitted_nodes = graph_to_fit(dataset, inputs, raw)
    graph = scale_and_fill(to_fit, inputs)
    scoring = ScoringGraph(scale_and_fill(raw, inputs, graph.scaler), fitted_nodes=fitted_nodes)
    if scoring.graph.num_features != graph.num_features:
        raise ConfigError(
            f"impute={inputs.impute.name} adds columns, which the graph to train on lacks, since nothing is missing "
            "there. Return as many columns as it is given, or use impute=zero_and_mask."
        )
    return Problem(graph=graph, labels=dataset.y, split=split, hops=hops, scoring=scoring)


def graph_to_fit(dataset: Dataset, inputs: Inputs, whole: RawGraph) -> tuple[RawGraph, Tensor]:
    """Returns the graph that a model is fitted on, and the numbers that its nodes have in the dataset.

    Args:
        whole: what `hide` returns for the dataset and these inputs.
    """
    raw = hide(dataset, replace(inputs, missing_rate=0)) if traits_of(inputs.missing_pattern).after_training else whole
    is_present = torch.ones(len(dataset.y), dtype=torch.bool)
    if dataset.inductive:
        is_present[dataset.splits[inputs.fold].test] = False
        raw = _subgraph(raw, is_present)
    return raw, is_present.nonzero().flatten()


def _subgraph(raw: RawGraph, is_kept: Tensor) -> RawGraph:
    """Returns the graph of some of the nodes, which include all that train or validate."""
    from .component import kept_edges

    whole = raw.graph
    new_number = is_kept.cumsum(0) - 1
    edge_index, edge_weight = kept_edges(whole.edge_index, whole.edge_weight, is_kept)
    graph = replace(
        whole,
        features=rows_of(whole.features, is_kept.nonzero().flatten()),
        edge_index=edge_index,
        edge_weight=edge_weight,
        y=whole.y[is_kept],
        train=new_number[whole.train],
        val=new_number[whole.val],
        context=whole.context.of_nodes(is_kept.nonzero().flatten().numpy(), whole.num_nodes),
    )
    return RawGraph(graph, raw.observed[is_kept])


def without_test_labels(dataset: Dataset, fold: int) -> Graph:
    """Returns the dataset as a graph that has the labels of one split's train and validation nodes only."""
    split = dataset.splits[fold]
    is_visible = torch.zeros(len(dataset.y), dtype=torch.bool)
    is_visible[torch.cat([split.train, split.val])] = True
    return Graph(
        features=dataset.features,
        edge_index=dataset.edge_index,
        edge_weight=dataset.edge_weight,
        y=only_labels_where(is_visible, dataset.y),
        train=split.train,
        val=split.val,
        num_classes=dataset.outputs,
        context=dataset.context,
    )


def hide(dataset: Dataset, inputs: Inputs) -> RawGraph:
    """Draws the missing pattern's mask, and joins it with the gaps that the dataset came with."""
    dataset = dataset.of_fold(inputs.fold)
    graph = replace(without_test_labels(dataset, inputs.fold), normalization=inputs.adjacency)
    pattern = inputs.missing_pattern
    privileged = privileged_arguments(pattern, labels=dataset.y, test=dataset.splits[inputs.fold].test)
    rng = np.random.default_rng([inputs.seed, inputs.mask_stream] if inputs.mask_stream else inputs.seed)
    with _seeded_for(pattern, inputs.seed):
        returned = targets.call(pattern, graph, inputs.missing_rate, rng, **privileged)
    missing = returned if pattern.built_in else _as_mask(returned, graph, pattern)
    components = graph.context.word_components
    if components:  # the words would give away their hidden components
        hides_text = missing.broadcast_to(graph.features.shape)[:, -components:].any(1)
        graph = replace(graph, context=graph.context.without_words_of(hides_text.numpy()))
    if dataset.has_gaps:
        missing = dataset.x.isnan().logical_or_(missing)
    shape = torch.broadcast_shapes(missing.shape, (graph.num_nodes, 1))
    return RawGraph(graph, missing.logical_not().broadcast_to(shape))


def _seeded_for(component: Component, seed: int) -> AbstractContextManager[None]:
    """Seeds the global generators for a plug-in, which may draw from them."""
    return nullcontext() if component.built_in else seeded(seed)


def _as_mask(returned: Any, graph: Graph, pattern: Component) -> Tensor:
    """Returns what a user's pattern has returned as a mask that broadcasts to the features, or refuses it."""
    nodes, width = graph.features.shape
    if isinstance(returned, Tensor | np.ndarray):
        mask = torch.as_tensor(returned)
        if mask.shape == (nodes,):
            mask = mask[:, None]
        has_fitting_shape = mask.shape in ((nodes, 1), (nodes, width), (1, width), (width,), (1, 1), (1,), ())
        if has_fitting_shape and torch.equal(mask.bool().to(mask.dtype), mask):
            return mask.bool()
    raise ConfigError(
        f"missing_pattern={pattern.name} returned {described(returned)}. It has to return booleans that are true "
        f"for what is hidden, of the shape ({nodes},) for whole nodes or ({nodes}, {width}) for single values."
    )


def scale_and_fill(raw: RawGraph, inputs: Inputs, scaler: Tensor | None = None) -> Graph:
    """Returns the graph that a model sees.

    Args:
        scaler: the `scaler` of the graph that a model was fitted on, to treat this graph as that one was.
    """
    is_complete = bool(raw.observed.all())
    observed = raw.observed.expand(-1, raw.graph.num_features)
    x = raw.graph.features
    x = x.part(observed[x.rows, x.columns]) if isinstance(x, Sparse) else x.where(observed, 0)

    if scaler is None:
        columns = _columns_to_standardize(x, observed, raw.graph) if inputs.feature_norm == "standardize" else []
        if columns:
            x = dense(x)
        scaler = _fit_scaler(x, observed, columns, raw.graph)
    of_features = scaler[scaler[:, 0] != LABEL_COLUMN]
    if len(of_features):
        x = dense(x)
        _standardize(x, observed, of_features)
    if inputs.feature_norm == "row_sum":
        _divide_by_row_sums(x)

    graph = replace(raw.graph, features=x, normalization=inputs.adjacency, scaler=scaler)
    if graph.context.has_groups and not graph.has_times:  # with times, the sample depends on no seed
        from .union import union_edges

        edge_index, edge_weight = union_edges(graph.context, graph.num_nodes, inputs.seed)
        graph = replace(graph, edge_index=edge_index, edge_weight=edge_weight)
    if is_complete and not adds_columns(inputs.impute):
        return graph
    if inputs.impute != NO_IMPUTATION:
        x = _filled(graph, observed.contiguous(), inputs)
    if x.shape[1] != observed.shape[1]:  # the columns that a filling adds have no gaps
        observed = F.pad(observed, (0, x.shape[1] - observed.shape[1]), value=True)
    return replace(graph, features=x, observed=observed)


def _filled(graph: Graph, observed: Tensor, inputs: Inputs) -> Tensor:
    with _seeded_for(inputs.impute, inputs.seed):
        x = targets.call(inputs.impute, graph, observed)
    if not isinstance(x, Tensor) or x.dim() != 2 or len(x) != graph.num_nodes or x.shape[1] < graph.num_features:
        raise ConfigError(
            f"impute={inputs.impute.name} returned {described(x)}. "
            f"It has to return the filled features, as a tensor of the shape {tuple(observed.shape)}."
        )
    if not inputs.impute.built_in and x.isnan().any():
        raise ConfigError(f"impute={inputs.impute.name} returned NaN. It has to give every value a number.")
    return x.detach().float().contiguous()


def _columns_to_standardize(x: Matrix, observed: Tensor, graph: Graph) -> list[int]:
    """Returns the columns that hold more than 0s and 1s.

    With times, only the train nodes are looked at, and the columns that are constant among them are returned too.
    """
    if not graph.has_times:
        return _not_binary(x)
    known = dense(x)[graph.train].where(observed[graph.train], torch.nan)
    has_both_flags = (known == 0).any(0) & (known == 1).any(0)
    is_binary = has_both_flags & ((known == 0) | (known == 1) | known.isnan()).all(0)
    return (~is_binary).nonzero()[:, 0].tolist()


def _not_binary(x: Matrix) -> list[int]:
    if isinstance(x, Sparse):
        return x.columns[x.values != 1].unique().tolist()
    by_block = [((rows != 0) & (rows != 1)).any(0) for rows in row_blocks(x)]
    return torch.stack(by_block).any(0).nonzero()[:, 0].tolist()


def _fit_scaler(x: Matrix, observed: Tensor, columns: list[int], graph: Graph) -> Tensor:
    """Returns a row of (column, mean, spread) for each of the columns' observed values, and one for a numeric label."""
    nodes = graph.nodes_to_learn_from
    rows = []
    for column in columns:
        values = dense(x)[nodes, column][observed[nodes, column]].double()
        if graph.has_times and len(values.unique()) < 2:
            # Nothing is learned about this column, so its later values could only do harm. This makes them all 0.
            rows.append([column, 0.0, math.inf])
        elif len(values):
            rows.append([column, float(values.mean()), float(values.std(correction=0)) or 1.0])
    if isinstance(graph.target, Number):
        rows.append([LABEL_COLUMN, graph.target.centre, graph.target.spread])
    return torch.tensor(rows, dtype=torch.float64).view(-1, 3)


def _standardize(x: Tensor, observed: Tensor, scaler: Tensor) -> None:
    for number, mean, spread in scaler.tolist():
        column = int(number)
        known = observed[:, column]
        x[known, column] = ((x[known, column].double() - mean) / spread).float()


def _divide_by_row_sums(x: Matrix) -> None:
    if isinstance(x, Sparse):
        values = x.values
        row_sums = torch.zeros(x.shape[0], dtype=torch.float64).index_add_(0, x.rows, values.double())
        sums = row_sums.float()[x.rows]
    else:
        values = x
        sums = x.sum(1, keepdim=True)
    if not sums.isfinite().all():
        raise Overflow
    values /= sums.where(sums > 0, 1)
