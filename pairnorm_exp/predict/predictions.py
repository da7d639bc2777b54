"""Logits → the table of predictions."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from ..data.dataset import Dataset, Split


def parts_of(dataset: Dataset, split: Split) -> list[str]:
    parts = np.where(dataset.y.numpy() < 0, "unlabelled", "unused")
    for name, nodes in split._asdict().items():
        parts[nodes.numpy()] = name
    return parts.tolist()


def predictions_table(dataset: Dataset, logits: Tensor, has_features: Tensor, parts: Sequence[str]) -> pd.DataFrame:
    """logits: calibrated."""
    ids, classes = dataset.ids, dataset.class_names
    p = logits.double().softmax(1).float().numpy()  # not rounded: small probabilities still rank the nodes
    table: dict[str, Any] = {
        "id": range(len(logits)) if ids is None else ids,
        "predicted": [classes[c] for c in logits.argmax(1).tolist()],
        "confidence": p.max(1),
        "features_missing": ~has_features.numpy(),
        "split": parts,
    }
    for name in dataset.stored_as_numbers:  # so that they join on the user's column
        if all(re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text) for text in set(table[name])):
            table[name] = [*map(int, table[name])]
    return pd.DataFrame(table | {f"p_{name}": column for name, column in zip(classes, p.T, strict=True)})
