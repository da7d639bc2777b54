"""The keys of `dataset=files` travel through the readers as one record."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """Says how to read the tables. `data.files.read_files` has the defaults, and docs/your-data.md the meanings."""

    id_column: str  # empty for a graph's own ids
    label_column: str
    split_column: str | None
    source_column: str
    target_column: str
    weight_column: str | None
    ignore: Sequence[str]
    categorical: Sequence[str]
    max_categories: int
    missing_values: Sequence[str]
    separator: str | None
    decimal: str | None
    encoding: str
    header: bool | None
    exact_labels: bool
    day_first: bool | None
    nodes_sheet: str | None
    edges_sheet: str | None
