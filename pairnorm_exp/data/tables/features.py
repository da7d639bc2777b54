"""The columns of a node table → a matrix of features."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import torch

from ...errors import DataError
from ...plan.records import Feature
from ..dataset import check_size
from .graph import some
from .table import Table


def find_features(
    table: Table, columns: Sequence[str], numbers: Mapping[str, np.ndarray], most: int, notes: list[str]
) -> list[Feature]:
    """numbers: the values of those columns that are numeric. An empty column is no feature."""
    features = []
    for column in columns:
        categories = None if column in numbers else sorted(_texts(table, column).dropna().unique())
        if categories and len(categories) > most:
            raise DataError(
                f"{table.path}, column {column!r}: {len(categories):,} different texts, and "
                f"dataset.max_categories={most}. Set dataset.ignore=[{column}], or raise the limit."
            )
        if categories or (column in numbers and not np.isnan(numbers[column]).all()):
            features.append(Feature(column, categories))
    for kind, numeric in (("Numeric", True), ("One-hot", False)):
        names = [feature.name for feature in features if (feature.categories is None) == numeric]
        notes += [f"{kind} columns: {some(names)}"] if names else []
    notes += [] if features else ["There is no feature column: only methods that read labels or links can learn."]
    return features


def encode(
    table: Table, features: Sequence[Feature], numbers: Mapping[str, np.ndarray], nodes: int, notes: list[str]
) -> torch.Tensor:
    """(nodes, features), NaN where a value is missing, as it is for all nodes past the table's rows."""
    widths = [len(feature.categories) if feature.categories else 1 for feature in features]
    check_size(nodes, sum(widths), str(table.path))
    x = np.full((nodes, max(1, sum(widths))), np.nan, np.float32)
    for feature, width, end in zip(features, widths, np.cumsum(widths), strict=True):
        if feature.categories is None:
            x[: len(table.cells), end - 1] = numbers[feature.name]
            continue
        texts = _texts(table, feature.name)
        codes = positions(texts, feature.categories)
        x[np.flatnonzero(codes >= 0), end - width : end] = codes[codes >= 0, None] == np.arange(width)
        if len(unseen := texts[codes < 0].dropna()):
            notes.append(
                f"Column {feature.name!r}: {len(unseen):,} cells count as missing, because the model has not seen "
                f"their category: {some(list(unseen.unique()))}."
            )
    return torch.from_numpy(x)


def positions(texts: pd.Series, known: Sequence[str]) -> np.ndarray:
    """Each text's place among the known ones, or -1. Failing an exact match, 1, 1.0 and True are one, as are cases.

    Which of them a file has depends on the program that wrote it, and on whether a cell is empty.
    """

    def loose(values: pd.Series) -> pd.Series:
        plain = values.str.casefold().str.replace(r"^([+-]?\d+)\.0+$", r"\1", regex=True)
        return plain.replace({"true": "1", "false": "0"})

    codes = pd.Index(known).get_indexer(texts)
    unmatched = (codes < 0) & texts.notna().to_numpy()
    if unmatched.any():
        keys = loose(pd.Series(known, dtype="string")).drop_duplicates(keep=False)
        codes[unmatched] = np.append(keys.index, -1)[pd.Index(keys).get_indexer(loose(texts[unmatched]))]
    return codes


def _texts(table: Table, column: str) -> pd.Series:
    text = table.text(column).str.normalize("NFKC").str.casefold()
    return text.mask(text == "")
