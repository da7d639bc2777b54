"""Lists what a prediction may rest on, and how to hide each: the user's columns, the relations, and the labels.

A column is hidden by giving every row the same typical value. An empty cell would not do, since a model may have
learned something from a cell's being empty.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...data.matrix import dense, rows_of
from ...data.prepare import RawGraph
from ..reading.layout import Feature, Layout
from ..saved.model import SavedModel, TypicalValues
from . import hiding

_MOST_SOURCES = 50
_FEWEST_GROUPS = 10  # of columns, however many relations there are
# The typical values come from a sample of the rows, whose size these two bound.
_MOST_CELLS = 4_000_000
_FEWEST_ROWS = 200


class Source(NamedTuple):
    """One thing that a prediction may rest on."""

    name: str
    # Each function hides it in one way. The predictions without the source are the mean over these, by their shares.
    ways_to_hide: list[tuple[Callable[[RawGraph], RawGraph], float]]


class _Column(NamedTuple):
    """One of the user's columns, and what it has become."""

    feature: Feature
    features: range
    words: range


def sources_of(model: SavedModel, raw: RawGraph) -> list[Source]:
    """Returns the sources of the model's predictions for this graph. Neighbouring columns of a wide table are one."""
    relations = raw.graph.context.relations
    others = [
        Source(f"relation {relation.name}", [(partial(hiding.without_relation, number=number), 1.0)])
        for number, relation in enumerate(relations)
    ]
    if not relations:
        others.append(Source("edges", [(hiding.without_edges, 1.0)]))
    others.append(Source("neighbours' labels", [(hiding.without_labels, 1.0)]))

    typical = model.typical or typical_values(raw, model.layout)  # a model before format 4 has none
    columns = list(_columns(model.layout, model.features, [len(own.words) for own in model.vocabularies]))
    if not columns:
        return others
    groups = min(len(columns), max(_FEWEST_GROUPS, _MOST_SOURCES - len(others)))
    places = np.array_split(np.arange(len(columns)), groups)
    return [_source_of(columns[group[0] : group[-1] + 1], typical) for group in places] + others


def _columns(layout: Layout | None, width: int, vocabulary_sizes: Sequence[int]) -> Iterator[_Column]:
    """Yields the user's columns in their order in the feature matrix. Without tables, each feature counts as one."""
    features = layout.features if layout else [Feature(f"feature {number}") for number in range(width)]
    sizes = iter(vocabulary_sizes)
    first_feature = first_word = 0
    for feature in features:
        words = next(sizes, 0) if feature.text else 0
        yield _Column(
            feature, range(first_feature, first_feature + feature.width), range(first_word, first_word + words)
        )
        first_feature += feature.width
        first_word += words


def _source_of(columns: Sequence[_Column], typical: TypicalValues) -> Source:
    first, last = columns[0], columns[-1]
    features = range(first.features.start, last.features.stop)
    words = range(first.words.start, last.words.stop)

    def hide_with(values: Tensor, raw: RawGraph) -> RawGraph:
        return hiding.without_words(hiding.with_values(raw, features, values[features.start : features.stop]), words)

    if len(columns) > 1:
        return Source(f"{first.feature.name} to {last.feature.name}", [(partial(hide_with, typical.first), 1.0)])
    share = float(typical.share_of_second[features.start])
    ways: list[tuple[Callable[[RawGraph], RawGraph], float]] = [(partial(hide_with, typical.first), 1 - share)]
    if share:
        ways.append((partial(hide_with, typical.second), share))
    return Source(first.feature.name, ways)


def typical_values(raw: RawGraph, layout: Layout | None) -> TypicalValues:
    """Returns a number's median, a vector's mean, and the two most frequent values of a category or a flag.

    Those two are both tried, since hiding with the first alone would change nothing for the rows that have it.
    """
    x = _sample_of_rows(raw)
    width = raw.graph.num_features
    first = x.nanmedian(0).values.nan_to_num(0) if len(x) else torch.zeros(width)
    means = x.nanmean(0).nan_to_num(0)
    is_flag = ((x == 0) | (x == 1) | x.isnan()).all(0)
    typical = TypicalValues(first, second=1 - first, share_of_second=(means - first).abs().where(is_flag, 0))

    for feature, features, _ in _columns(layout, width, vocabulary_sizes=[]):
        own = slice(features.start, features.stop)
        if feature.length:
            typical.first[own] = means[own]
            typical.share_of_second[own] = 0
        elif feature.categories and len(feature.categories) > 1:
            shares, categories = means[own].topk(2)
            typical.first[own], typical.second[own] = torch.eye(feature.width)[categories]
            typical.share_of_second[own] = (shares[1] / shares.sum()).nan_to_num(0)
    return typical


def _sample_of_rows(raw: RawGraph) -> Tensor:
    """Returns the features of some nodes to learn from, with NaN where a value is missing or hidden."""
    graph = raw.graph
    nodes = torch.arange(graph.num_nodes)[graph.nodes_to_learn_from]
    nodes = nodes[raw.observed.any(1)[nodes]]
    shuffled = nodes[torch.randperm(len(nodes), generator=torch.Generator().manual_seed(0))]
    is_drawn = torch.zeros(graph.num_nodes, dtype=torch.bool)
    is_drawn[shuffled[: max(_FEWEST_ROWS, _MOST_CELLS // graph.num_features)]] = True
    return dense(rows_of(graph.features, is_drawn.nonzero().flatten())).where(raw.observed[is_drawn], torch.nan)
