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

from ...data.context import Relation
from ...data.matrix import dense, rows_of
from ...data.prepare import RawGraph
from ..methods.gathering import relations_of
from ..reading.layout import Feature, Layout
from ..reading.table import canonical_name
from ..saved.model import SavedModel, TypicalValues
from . import findings, hiding

_LABELS = "neighbours' labels"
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
    # This gets each node's predicted class, and says what the source holds for each node that is asked for.
    findings: Callable[[Tensor], Sequence[str]]


class _Column(NamedTuple):
    """One of the user's columns, and what it has become."""

    feature: Feature
    features: range
    words: range
    vocabulary: Sequence[str]


def sources_of(model: SavedModel, raw: RawGraph) -> list[Source]:
    """Returns the sources of the model's predictions for this graph. Neighbouring columns of a wide table are one."""
    relations = relations_of(raw.graph)
    earlier = "earlier " if raw.graph.has_times else ""
    keys = [canonical_name(name) for name in model.layout.reading_options.link_by] if model.layout else []

    def labels_in(linking: Sequence[Relation], rows: str, if_none: str | None = None) -> Callable[[Tensor], list[str]]:
        return partial(findings.linked_labels, model, raw, linking, rows=rows, if_none=if_none)

    others = []
    for number, relation in enumerate(raw.graph.context.relations):
        is_key = relation.through_groups and canonical_name(relation.name) in keys
        rows = f"{earlier}{{}} with this {relation.name}" if is_key else f"{earlier}{{}} linked by {relation.name}"
        hide = partial(hiding.without_relation, number=number)
        others.append(Source(f"relation {relation.name}", [(hide, 1.0)], labels_in([relation], rows)))
    if not others:
        others.append(Source("edges", [(hiding.without_edges, 1.0)], labels_in(relations, "{} linked by edges")))
    around = labels_in(relations, f"{earlier}linked {{}}", if_none="the nearest is more than one link away")
    others.append(
        Source(
            _LABELS,
            [(hiding.without_labels, 1.0)],
            findings=lambda predicted: [f"{_LABELS}: {text}" for text in around(predicted)],
        )
    )

    typical = model.typical or typical_values(raw, model.layout)  # a model before format 4 has none
    columns = list(_columns(model.layout, model.features, [own.words for own in model.vocabularies]))
    if not columns:
        return others
    groups = min(len(columns), max(_FEWEST_GROUPS, _MOST_SOURCES - len(others)))
    places = np.array_split(np.arange(len(columns)), groups)
    return [_source_of(columns[group[0] : group[-1] + 1], typical, raw) for group in places] + others


def _columns(layout: Layout | None, width: int, vocabularies: Sequence[Sequence[str]]) -> Iterator[_Column]:
    """Yields the user's columns in their order in the feature matrix. Without tables, each feature counts as one."""
    features = layout.features if layout else [Feature(f"feature {number}") for number in range(width)]
    next_vocabularies = iter(vocabularies)
    first_feature = first_word = 0
    for feature in features:
        words = next(next_vocabularies, ()) if feature.text else ()
        columns = range(first_feature, first_feature + feature.width)
        yield _Column(feature, columns, words=range(first_word, first_word + len(words)), vocabulary=words)
        first_feature += feature.width
        first_word += len(words)


def _source_of(columns: Sequence[_Column], typical: TypicalValues, raw: RawGraph) -> Source:
    first, last = columns[0], columns[-1]
    features = range(first.features.start, last.features.stop)
    words = range(first.words.start, last.words.stop)

    def hide_with(values: Tensor, raw: RawGraph) -> RawGraph:
        return hiding.without_words(hiding.with_values(raw, features, values[features.start : features.stop]), words)

    if len(columns) > 1:
        name = f"{first.feature.name} to {last.feature.name}"
        return Source(
            name, [(partial(hide_with, typical.first), 1.0)], lambda _: [name] * int(raw.graph.is_asked.sum())
        )
    share = float(typical.share_of_second[features.start])
    ways: list[tuple[Callable[[RawGraph], RawGraph], float]] = [(partial(hide_with, typical.first), 1 - share)]
    if share:
        ways.append((partial(hide_with, typical.second), share))
    feature = first.feature
    if feature.text:
        return Source(feature.name, ways, lambda _: findings.own_words(raw, feature.name, first.vocabulary, words))
    return Source(feature.name, ways, lambda _: findings.own_values(raw, feature, features))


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

    for feature, features, *_ in _columns(layout, width, vocabularies=[]):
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
