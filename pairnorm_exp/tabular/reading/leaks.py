"""Warns of a column that gives the label away, as one does that was filled in after the label was known.

Each column alone predicts the validation nodes from the train nodes. No test label is read.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy.sparse
import torch

from ...data.context import Relation
from ...data.matrix import dense, rows_of
from ...errors import DataWarning
from ...wording import short_list
from .advice import as_override
from .table import canonical_name

if TYPE_CHECKING:
    from .dataset import TableDataset

_ALMOST_PERFECT = 0.9  # a Matthews correlation, which is 0 for any guess, however rare the class
_SAMPLED_NODES = 4000  # of each part, shared equally among the classes
_FEWEST_SAMPLED_PER_CLASS = 20
_MOST_CHANCE_OF_ONE_MATCH = 0.01
_MOST_CHANCE_OF_ANY_MATCH = 0.1  # among all columns and classes
_MOST_TELLING_WORDS = 30


class _Sample(NamedTuple):
    """Holds some of the train and validation nodes. Every array is (nodes,)."""

    labels: np.ndarray
    weights: np.ndarray  # how many nodes of its class and part each one stands for
    is_train: np.ndarray


class _Way(NamedTuple):
    """One way in which a column may tell the label."""

    wording: str
    values: np.ndarray  # for each node of the sample
    is_judged: np.ndarray


def with_leak_warnings(dataset: "TableDataset") -> "TableDataset":
    """Returns the dataset with a warning for each column of its tables that alone tells a class almost perfectly."""
    if dataset.layout is None:
        return dataset
    if dataset.is_regression:
        return replace(dataset, notes=with_leak_warnings(_as_two_classes(dataset)).notes)
    nodes, sample = _draw_sample(dataset)
    ways_by_column = _ways_of_features(dataset, nodes, sample)
    for key in _keys_of(dataset):
        ways_by_column.setdefault(key.name, []).extend(_ways_of_key(key, nodes, len(dataset.y)))
    comparisons = max(1, len(ways_by_column) * (len(dataset.class_names) - 1))
    most_chance = min(_MOST_CHANCE_OF_ONE_MATCH, _MOST_CHANCE_OF_ANY_MATCH / comparisons)

    notes = list(dataset.notes)
    for name, ways in ways_by_column.items():
        for wording, values, is_judged in ways:
            classes = _classes_told(values[is_judged], _Sample(*(array[is_judged] for array in sample)), most_chance)
            if classes:
                notes.append(_warning(name, means=wording, classes=classes, dataset=dataset))
                break
    return replace(dataset, notes=notes)


def _as_two_classes(dataset: "TableDataset") -> "TableDataset":
    """Returns a regression's dataset with labels that say only whether a number is above the train nodes' mean."""
    is_high = dataset.y > dataset.y[dataset.splits[0].train].mean()
    return replace(dataset, y=is_high.long(), class_names=["low", "high"])


def _draw_sample(dataset: "TableDataset") -> tuple[np.ndarray, _Sample]:
    """Returns the numbers of some nodes of the first split, and their sample. It has all nodes of a rare class."""
    split = dataset.splits[0]
    per_class = max(_FEWEST_SAMPLED_PER_CLASS, _SAMPLED_NODES // len(dataset.class_names))
    rng = np.random.default_rng(0)
    labels = dataset.y.numpy()
    weights = np.zeros(len(labels))
    for nodes in (split.train.numpy(), split.val.numpy()):
        part_labels = labels[nodes]
        for label in np.unique(part_labels):
            members = nodes[part_labels == label]
            drawn = rng.choice(members, min(per_class, len(members)), replace=False)
            weights[drawn] = len(members) / len(drawn)

    is_drawn = weights > 0
    is_train = np.isin(np.flatnonzero(is_drawn), split.train.numpy())
    return np.flatnonzero(is_drawn), _Sample(labels=labels[is_drawn], weights=weights[is_drawn], is_train=is_train)


def _ways_of_features(dataset: "TableDataset", nodes: np.ndarray, sample: _Sample) -> dict[str, list[_Way]]:
    """Returns the ways of each column that is a feature.

    Nodes without any feature would hide a leak among the others, so emptiness is judged without them too.
    """
    assert dataset.layout is not None
    x = dense(rows_of(dataset.features, torch.from_numpy(nodes))).numpy()
    has_features = ~np.isnan(x).all(axis=1)
    words_by_text = _words_of_each_text(dataset, nodes)
    ways_by_column = {}
    start = 0
    for feature in dataset.layout.features:
        block = x[:, start : start + feature.width]
        start += feature.width
        is_empty = np.isnan(block).all(axis=1)
        ways = []
        if feature.text:
            ways.append(_Way("by its words", _guess_from_words(next(words_by_text), sample), ~is_empty))
        elif feature.width == 1:
            ways.append(_Way("by its values", block[:, 0], ~is_empty))
        elif feature.categories:
            ways.append(_Way("by its values", block.argmax(axis=1), ~is_empty))
        if is_empty.any():
            ways.append(_Way("by being empty or not", is_empty, np.ones_like(is_empty)))
        if not has_features.all():
            ways.append(_Way("by being empty or not", is_empty, has_features))
        ways_by_column[feature.name] = ways
    return ways_by_column


def _words_of_each_text(dataset: "TableDataset", nodes: np.ndarray) -> Iterator[scipy.sparse.csr_array]:
    """Yields, for each text column, the (nodes, words) matrix that says which words these nodes have."""
    if dataset.context.words is None:
        return
    has_word = dataset.context.words[nodes] > 0
    start = 0
    for vocabulary in dataset.vocabularies:
        yield has_word[:, start : start + len(vocabulary.words)]
        start += len(vocabulary.words)


def _guess_from_words(has_word: scipy.sparse.csr_array, sample: _Sample) -> np.ndarray:
    """Returns each node's class as told by a tree that has learned to ask for a few words from the train nodes."""
    from sklearn.tree import DecisionTreeClassifier  # scikit-learn is slow to import, and most tables have no text

    labels, weights, is_train = sample
    words = scipy.sparse.csr_matrix(has_word, dtype=np.float32)
    words.indices, words.indptr = words.indices.astype(np.int32), words.indptr.astype(np.int32)  # as the tree needs
    tree = DecisionTreeClassifier(max_leaf_nodes=_MOST_TELLING_WORDS + 1, random_state=0)
    return tree.fit(words[is_train], labels[is_train], weights[is_train]).predict(words)


def _keys_of(dataset: "TableDataset") -> list[Relation]:
    """Returns the relations that the columns of `dataset.link_by` have become. They come after all others."""
    assert dataset.layout is not None
    names = {canonical_name(name) for name in dataset.layout.options["link_by"]}
    return list(dataset.context.relations[-len(names) :]) if names else []


def _ways_of_key(key: Relation, nodes: np.ndarray, node_count: int) -> list[_Way]:
    group_of_node = np.full(node_count, -1)
    group_of_node[key.nodes] = key.others
    groups = group_of_node[nodes]
    is_empty = groups < 0
    return [_Way("by its values", groups, ~is_empty), _Way("by being empty or not", is_empty, np.ones_like(is_empty))]


def _classes_told(values: np.ndarray, sample: _Sample, most_chance: float) -> list[int]:
    """Returns the classes that the values tell from all others, in both parts and beyond chance."""
    labels, weights, is_train = sample
    is_val = ~is_train
    if not is_train.any() or not is_val.any():
        return []
    predicted = _predict_by_nearest_value(values.astype(np.float64), sample)
    class_count = labels.max() + 1
    correlation = np.minimum(
        _correlation_by_class(predicted[is_train], labels[is_train], weights[is_train], class_count),
        _correlation_by_class(predicted[is_val], labels[is_val], weights[is_val], class_count),
    )
    told = []
    for label in np.flatnonzero(correlation >= _ALMOST_PERFECT).tolist():
        if _chance_of_match(predicted[is_val] == label, labels[is_val] == label) <= most_chance:
            told.append(label)
    return told


def _predict_by_nearest_value(values: np.ndarray, sample: _Sample) -> np.ndarray:
    """Returns for each node the most frequent class among the train nodes that have the nearest value."""
    labels, weights, is_train = sample
    class_count = labels.max() + 1
    known_values, value_of_node = np.unique(values[is_train], return_inverse=True)
    pairs, pair_of_node = np.unique(value_of_node * class_count + labels[is_train], return_inverse=True)
    lightest_first = np.argsort(np.bincount(pair_of_node, weights[is_train]), kind="stable")
    value_of_pair, class_of_pair = np.divmod(pairs[lightest_first], class_count)
    class_of_value = np.empty(len(known_values), int)
    class_of_value[value_of_pair] = class_of_pair  # of several pairs with one value, the last and heaviest stays

    midpoints = (known_values[:-1] + known_values[1:]) / 2
    return class_of_value[np.searchsorted(midpoints, values)]


def _correlation_by_class(
    predicted: np.ndarray, labels: np.ndarray, weights: np.ndarray, class_count: int
) -> np.ndarray:
    """Returns, for each class against all others, the Matthews correlation of the predictions with the labels."""
    shares = weights / weights.sum()
    is_right = predicted == labels
    actual = np.bincount(labels, shares, class_count)
    named = np.bincount(predicted, shares, class_count)
    both = np.bincount(labels[is_right], shares[is_right], class_count)
    variances = actual * (1 - actual) * named * (1 - named)
    smallest_variance = 1e-24  # a constant has no variance, and its covariance is 0 too
    return (both - actual * named) / np.sqrt(np.maximum(variances, smallest_variance))


def _chance_of_match(is_named: np.ndarray, is_member: np.ndarray) -> float:
    """Returns the probability that so many nodes, named at random, would include this many members of the class."""
    hits = np.count_nonzero(is_named & is_member)
    return float(scipy.stats.hypergeom.sf(hits - 1, len(is_member), is_member.sum(), is_named.sum()))


def _warning(name: str, means: str, classes: Sequence[int], dataset: "TableDataset") -> DataWarning:
    assert dataset.layout is not None
    told = "the label"
    if len(classes) < len(dataset.class_names) - 1:  # the last class follows from the others
        told += f" {short_list([repr(dataset.class_names[number]) for number in classes])}"
    options = dataset.layout.options
    override = as_override("ignore", [*options["ignore"], name])
    other_keys = [key for key in options["link_by"] if canonical_name(key) != canonical_name(name)]
    if len(other_keys) < len(options["link_by"]):
        override = f"{as_override('link_by', other_keys)} {override}"
    return DataWarning(
        f"column {name!r} alone gives {told} away, {means}: it predicts the validation labels almost "
        f"perfectly. If it is not known before the label is, the scores are too good, so set {override}."
    )
