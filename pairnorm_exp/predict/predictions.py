"""Makes the table of predictions."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from ..data.dataset import Dataset, Split

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,18}")


def parts_of(dataset: Dataset, split: Split) -> list[str]:
    """Returns for each node whether it is train, val, test, unused or unlabelled."""
    parts = np.where(dataset.y.numpy() < 0, "unlabelled", "unused")
    for name, nodes in split._asdict().items():
        parts[nodes.numpy()] = name
    return parts.tolist()


def predictions_table(dataset: Dataset, logits: Tensor, has_features: Tensor, parts: Sequence[str]) -> pd.DataFrame:
    """Returns the rows of predictions.csv, from calibrated logits."""
    classes = dataset.class_names
    probabilities = logits.double().softmax(1).float().numpy()  # they are not rounded, since small ones still rank
    table: dict[str, Any] = {
        "id": range(len(logits)) if dataset.ids is None else dataset.ids,
        "predicted": [classes[number] for number in logits.argmax(1).tolist()],
        "confidence": probabilities.max(1),
        "features_missing": ~has_features.numpy(),
        "split": parts,
    }
    for name in dataset.stored_as_numbers:  # so that they join on the user's column
        if all(_WHOLE_NUMBER.fullmatch(text) for text in set(table[name])):
            table[name] = [int(text) for text in table[name]]
    for name, column in zip(classes, probabilities.T, strict=True):
        table[f"p_{name}"] = column
    return pd.DataFrame(table)
