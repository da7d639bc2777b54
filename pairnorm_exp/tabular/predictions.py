"""Makes the table of predictions.

A model's own train, validation and test nodes are predicted without the validation and test labels, so that their
scores stay honest. All other nodes are predicted from every known label but their own.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..data.dataset import Dataset, Split
from ..data.prepare import RawGraph
from ..data.target import is_labelled
from .reading.stored_types import in_stored_type
from .saved.model import SavedModel
from .trust.evidence import bounds_for, evidence_of, has_features, logits_on, situations_of
from .trust.linked_labels import known_labels
from .trust.reasons import reasons


class Scored(NamedTuple):
    """A graph with a model's calibrated logits. Only the rows of the nodes that it asks for mean anything."""

    raw: RawGraph
    logits: Tensor  # (nodes, classes)
    evidence: np.ndarray
    situations: np.ndarray

    @classmethod
    def by(cls, model: SavedModel, raw: RawGraph) -> "Scored":
        situations = situations_of(raw, model.reads_labels)
        return cls(raw, logits_on(model, raw, situations), evidence_of(raw), situations)


def with_labels(raw: RawGraph, y: Tensor) -> RawGraph:
    """Returns the graph in which a model may read all these labels, (nodes,), and no others."""
    return replace(raw, graph=replace(raw.graph, y=y, train=is_labelled(y).nonzero().flatten()))


def in_split(parts: Sequence[str] | np.ndarray) -> Tensor:
    """Says for each node whether it is one of the model's train, validation and test nodes."""
    return torch.from_numpy(pd.Index(parts).isin(Split._fields))


def parts_of(dataset: Dataset, split: Split) -> list[str]:
    """Returns for each node whether it is train, val, test, unused or unlabelled."""
    parts = np.where(is_labelled(dataset.y).numpy(), "unused", "unlabelled")
    for name, nodes in split._asdict().items():
        parts[nodes.numpy()] = name
    return parts.tolist()


def predictions_table(
    model: SavedModel,
    dataset: Dataset,
    graphs: Sequence[Scored],
    nodes: np.ndarray,
    parts: Sequence[str],
    explain: bool,
    tell: Callable[[str], None],
) -> pd.DataFrame:
    """Returns the rows of predictions.csv and, with `explain`, their reasons.

    Args:
        dataset: it has an id for each of the rows, and the types of the ids and the labels.
        graphs: they differ only in their labels, and each of the nodes is asked for by one of them.
        nodes: each row's number in those graphs.
    """
    tables = []
    for scored in graphs:
        table = _rows_of(scored, model, dataset)
        if explain:
            table = table.join(reasons(model, scored.raw, scored.logits.argmax(1), tell))
        tables.append(table)
    table = pd.concat(tables).loc[nodes].reset_index(drop=True)
    table.insert(0, "id", range(len(nodes)) if dataset.ids is None else as_given(dataset.ids, dataset.id_type))
    table.insert(list(table).index("features_missing") + 1, "split", list(parts))
    return table


def _rows_of(scored: Scored, model: SavedModel, dataset: Dataset) -> pd.DataFrame:
    """Returns what is predicted for the nodes that the graph asks for, by their numbers."""
    nodes = np.flatnonzero(scored.raw.graph.is_asked.numpy())
    logits = scored.logits[nodes]
    evidence = scored.evidence[nodes]
    features_missing = ~has_features(evidence).numpy()
    bounds = bounds_for(model, scored.situations[nodes], logits)
    table: dict[str, Any]
    if bounds is not None:
        numbers = {"predicted": logits[:, 0].numpy(), **bounds._asdict()}
        digits = np.float64 if dataset.label_offset else np.float32  # as many as the labels were read with
        table = {name: values.astype(digits) + dataset.label_offset for name, values in numbers.items()}
        table["features_missing"] = features_missing
    else:
        probabilities = logits.double().softmax(1).float().numpy()  # they are not rounded, since small ones still rank
        table = {
            "predicted": as_given(model.classes, dataset.label_type).take(logits.argmax(1).numpy()).set_axis(nodes),
            "confidence": probabilities.max(1),
            "features_missing": features_missing,
            **{f"p_{name}": column for name, column in zip(model.classes, probabilities.T, strict=True)},
        }
    return pd.DataFrame({**table, "evidence": evidence, "known_labels": known_labels(scored.raw.graph)}, index=nodes)


def as_given(texts: Sequence[str], stored_type: str | None) -> pd.Series:
    """Returns ids or classes in the type that they came in, so that they equal the user's own, or else as text."""
    values = in_stored_type(texts, stored_type)
    return pd.Series(list(texts)) if values is None else values
