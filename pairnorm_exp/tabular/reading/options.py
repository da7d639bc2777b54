"""The keys of `dataset=files` travel through the readers as one record."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

KindKey = Literal["categorical", "numeric", "dates", "text"]  # the keys that state a column's kind


@dataclass(frozen=True)
class Options:
    """Says how to read the tables. conf/dataset/files.yaml has the defaults and the meanings."""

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
    link_by: Sequence[str]
    directed: bool
    type_column: str | None
    bipartite: bool
    text: Sequence[str]
    time_column: str | None
    edge_time_column: str | None
    time_zone: str | None
    task: str

    @property
    def asks_for_relations(self) -> bool:
        """Says whether even a single edge table is to be read as relations, and not as plain edges."""
        return bool(self.link_by or self.directed or self.type_column or self.bipartite or self.time_column)

    @property
    def is_regression(self) -> bool:
        return self.task == "regression"

    @property
    def names_by_kind(self) -> dict[KindKey, Sequence[str]]:
        """Returns, for each key that states a kind of column, the names that it lists."""
        return {"categorical": self.categorical, "numeric": self.numeric, "dates": self.dates, "text": self.text}
