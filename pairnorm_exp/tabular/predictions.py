"""Makes the table of predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from ..data.dataset import Dataset, Split
from ..data.target import is_labelled
from .reading.stored_types import in_stored_type
from .trust.evidence import has_features
from .trust.interval import Bounds


def parts_of(dataset: Dataset, split: Split) -> list[str]:
    """Returns for each node whether it is train, val, test, unused or unlabelled."""
    parts = np.where(is_labelled(dataset.y).numpy(), "unused", "unlabelled")
    for name, nodes in split._asdict().items():
        parts[nodes.numpy()] = name
    return parts.tolist()


def predictions_table(
    dataset: Dataset, logits: Tensor, evidence: np.ndarray, parts: Sequence[str], bounds: Bounds | None = None
) -> pd.DataFrame:
    """Returns the rows of predictions.csv, from calibrated logits and, for a regression, their bounds."""
    ids = range(len(logits)) if dataset.ids is None else as_given(dataset.ids, dataset.id_type)
    about_nodes = {"features_missing": ~has_features(evidence).numpy(), "split": parts}
    if bounds is not None:
        numbers = {"predicted": logits[:, 0].numpy(), **bounds._asdict()}
        digits = np.float64 if dataset.label_offset else np.float32  # as many as the labels were read with
        numbers = {name: values.astype(digits) + dataset.label_offset for name, values in numbers.items()}
        return pd.DataFrame({"id": ids, **numbers, **about_nodes, "evidence": evidence})

    classes = dataset.class_names
    probabilities = logits.double().softmax(1).float().numpy()  # they are not rounded, since small ones still rank
    table: dict[str, Any] = {
        "id": ids,
        "predicted": as_given(classes, dataset.label_type).take(logits.argmax(1).numpy()).reset_index(drop=True),
        "confidence": probabilities.max(1),
        **about_nodes,
    }
    for name, column in zip(classes, probabilities.T, strict=True):
        table[f"p_{name}"] = column
    return pd.DataFrame({**table, "evidence": evidence})


def as_given(texts: Sequence[str], stored_type: str | None) -> pd.Series:
    """Returns ids or classes in the type that they came in, so that they equal the user's own, or else as text."""
    values = in_stored_type(texts, stored_type)
    return pd.Series(list(texts)) if values is None else values
