"""Words what a source of predictions holds for each row: the row's own value, or the labels that it is linked to.

Each function returns a text for every node that the graph asks for.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ...data.context import Relation
from ...data.matrix import dense, rows_of
from ...data.prepare import RawGraph
from ..reading.layout import Feature
from ..reading.times import time_text
from ..saved.model import SavedModel
from .linked_labels import sum_over_linked

_SHOWN_WORDS = 3


def own_values(raw: RawGraph, feature: Feature, columns: range) -> list[str]:
    """Returns texts such as "age = 44". A row without a value can only have been moved by those of other rows."""
    nodes = raw.graph.is_asked.nonzero().flatten()
    has_value = raw.observed.expand(-1, raw.graph.num_features)[nodes, columns.start].tolist()
    values = dense(rows_of(raw.graph.features, nodes))[:, columns.start : columns.stop].numpy()
    return [
        _value_text(feature, row) if is_present else f"linked rows' {feature.name}"
        for row, is_present in zip(values, has_value, strict=True)
    ]


def _value_text(feature: Feature, values: np.ndarray) -> str:
    if feature.categories:
        return f"{feature.name} = {feature.categories[values.argmax()]}"
    if feature.length:
        return feature.name
    number = float(str(values[0])) + (feature.offsets[0] if feature.offsets else 0)  # the text has no false digits
    if feature.date:
        return f"{feature.name} = {time_text(np.floor(number), is_date=True)}"
    if feature.unit == "%":
        return f"{feature.name} = {100 * number:.6g}%"
    return f"{feature.name} = {number:.15g}"


def own_words(raw: RawGraph, name: str, vocabulary: Sequence[str], places: range) -> list[str]:
    """Returns texts with each row's weightiest words, which have these places among those of all text columns."""
    assert raw.graph.context.words is not None
    words = raw.graph.context.words[np.flatnonzero(raw.graph.is_asked.numpy())][:, places.start : places.stop]
    words.eliminate_zeros()
    texts = []
    for start, stop in pairwise(words.indptr):
        weightiest = words.indices[start:stop][np.argsort(-words.data[start:stop], kind="stable")[:_SHOWN_WORDS]]
        quoted = ", ".join(f"'{vocabulary[word]}'" for word in weightiest)
        texts.append(f"{name} has {quoted}" if quoted else f"linked rows' {name}")
    return texts


def linked_labels(
    model: SavedModel, raw: RawGraph, relations: Sequence[Relation], predicted: Tensor, rows: str, if_none: str | None
) -> list[str]:
    """Returns texts such as "7 of 9 earlier rows with this rater are 1", which count the rows with a label.

    Args:
        predicted: each node's predicted class, which is the one that is counted.
        rows: the words for the linked rows, in which {} stands for "row" or "rows".
        if_none: the text for a node without any such row, in place of the usual one.
    """
    graph = raw.graph
    labels = graph.y[graph.train]
    values = model.target.encode(labels) if model.classes else labels[:, None]
    sums = sum_over_linked(graph, relations, torch.cat([values, torch.ones(len(labels), 1)], 1).numpy())
    offset = model.label_offset
    one_row, several_rows = rows.replace("{}", "row", 1), rows.replace("{}", "rows", 1)

    texts = []
    for (*totals, count), own_class in zip(sums.tolist(), predicted[graph.is_asked].tolist(), strict=True):
        if not count:
            texts.append(if_none or f"no {one_row} has a label")
        elif model.classes:
            which, are = (one_row, "is") if count == 1 else (several_rows, "are")
            texts.append(f"{totals[own_class]:.0f} of {count:.0f} {which} {are} {model.classes[own_class]}")
        else:
            mean = f"{offset + float(f'{totals[0] / count:.4g}'):.15g}"
            texts.append(f"1 {one_row} is {mean}" if count == 1 else f"{count:.0f} {several_rows} average {mean}")
    return texts
