"""The keys of `dataset=files` travel through the readers as one record."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ...plan.values import Count, Flag, Name, Texts

KindKey = Literal["categorical", "numeric", "dates", "text"]  # the keys that state a column's kind


@dataclass(frozen=True)
class Options:
    """Says how to read the tables. conf/dataset/files.yaml explains each key."""

    id_column: Name = "id"  # empty for a graph's own ids
    label_column: Name = "label"
    split_column: Name | None = "split"
    source_column: Name = "source"
    target_column: Name = "target"
    weight_column: Name | None = "weight"
    ignore: Texts = ()
    categorical: Texts = ()
    max_categories: Count = 100
    missing_values: Texts = ("NA", "NaN")
    separator: Name | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"
    header: Flag | None = None
    exact_labels: Flag = False
    day_first: Flag | None = None
    nodes_sheet: Name | None = None
    edges_sheet: Name | None = None
    numeric: Texts = ()
    dates: Texts = ()
    date_format: Name | None = None
    link_by: Texts = ()
    directed: Flag = False
    type_column: Name | None = None
    bipartite: Flag = False
    text: Texts = ()
    time_column: Name | None = None
    task: Literal["classification", "regression"] = "classification"
    edge_time_column: Name | None = None
    time_zone: Name | None = None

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
