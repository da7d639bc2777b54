"""The keys of `dataset=files` travel through the readers as one record."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

KindKey = Literal["categorical", "numeric", "dates"]  # the keys that state a column's kind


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
    numeric: Sequence[str]
    dates: Sequence[str]
    date_format: str | None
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

    @property
    def names_by_kind(self) -> dict[KindKey, Sequence[str]]:
        """Returns, for each key that states a kind of column, the names that it lists."""
        return {"categorical": self.categorical, "numeric": self.numeric, "dates": self.dates}
