"""What the user is told of how the tables were read."""

from collections import defaultdict
from collections.abc import Sequence

from ..plan.records import Feature
from .advice import short_list
from .table import Column


class ReadingLog:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self.columns: dict[str, list[str]] = defaultdict(list)  # the names of all columns, by how they were read
        self._kinds: dict[str, list[str]] = defaultdict(list)

    def read_as(self, meaning: str, *columns: Column | None) -> None:
        for column in filter(None, columns):
            self.columns[meaning].append(column.name)

    def left_out(self, cause: str, columns: Sequence[Column], advice: str | None = None) -> None:
        """With advice, even "", it is also a note."""
        self.read_as(f"left out ({cause})", *columns)
        if advice is not None and columns:
            self.notes.append(
                f"Left out, as {cause}: {short_list([column.name for column in columns])}. {advice}".strip()
            )

    def add_feature(self, feature: Feature) -> None:
        if feature.categories:
            kind, meaning = "One-hot", f"{len(feature.categories):,} categories"
        elif feature.date:
            order = {True: ", day first", False: ", month first", None: ""}[feature.day_first]
            kind, meaning = "Date", f"date{order}, as days since 1970"
        elif feature.length:
            kind, meaning = "Vector", f"vector of {feature.length:,} numbers"
        else:
            unit = {None: "number", "%": "percentage, as a fraction"}.get(feature.unit, f"amount in {feature.unit}")
            kind, meaning = "Numeric", unit + ", with a decimal comma" * (feature.decimal == ",")
        self._kinds[kind].append(feature.name)
        self.columns[meaning].append(feature.name)

    def sum_up_features(self) -> None:
        self.notes += [f"{kind} columns: {short_list(names)}" for kind, names in self._kinds.items()]
        if not self._kinds:
            self.notes.append("There is no feature column: only methods that read labels or links can learn.")
