"""Logits → the table of predictions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from torch import Tensor

from ..data.dataset import Dataset, Split


def parts_of(dataset: Dataset, split: Split) -> list[str]:
    parts = np.where(dataset.y.numpy() < 0, "unlabelled", "unused")
    for name, nodes in split._asdict().items():
        parts[nodes.numpy()] = name
    return parts.tolist()


def predictions_table(
    ids: Sequence[str] | None, classes: Sequence[str], logits: Tensor, has_features: Tensor, parts: Sequence[str]
) -> pd.DataFrame:
    """logits: calibrated."""
    p = logits.double().softmax(1).float().numpy()  # not rounded: small probabilities still rank the nodes
    table = {
        "id": range(len(logits)) if ids is None else ids,
        "predicted": [classes[c] for c in logits.argmax(1).tolist()],
        "confidence": p.max(1),
        "features_missing": ~has_features.numpy(),
        "split": parts,
    }
    return pd.DataFrame(table | {f"p_{name}": column for name, column in zip(classes, p.T, strict=True)})
