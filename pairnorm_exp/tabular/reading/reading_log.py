"""Records how the tables were read, so that the user can be told."""

from collections import defaultdict
from collections.abc import Sequence

from ...errors import Note
from ...wording import short_list
from .layout import Feature
from .table import Column


class ReadingLog:
    """Holds the notes that every run prints, and the list of all columns that a dry run shows."""

    def __init__(self) -> None:
        self.notes: list[Note] = []
        self.columns: dict[str, list[str]] = defaultdict(list)  # the names of all columns, by how they were read
        self._features_by_kind: dict[str, list[str]] = defaultdict(list)

    def read_as(self, meaning: str, *columns: Column | None) -> None:
        """Records what the columns were read as. A None stands for an absent column, and is skipped."""
        for column in columns:
            if column is not None:
                self.columns[meaning].append(column.name)

    def left_out(self, cause: str, columns: Sequence[Column], advice: str | None = None) -> None:
        """Records that the columns are not used, and why.

        Args:
            cause: The words that follow "Left out, as".
            columns: The columns. If there are none, nothing is recorded.
            advice: If it is given, even as "", the user also gets a note that ends with it.
        """
        self.read_as(f"left out ({cause})", *columns)
        if advice is not None and columns:
            names = short_list([column.name for column in columns])
            self.notes.append(f"Left out, as {cause}: {names}. {advice}".strip())

    def add_feature(self, feature: Feature) -> None:
        """Records that a column became a feature, and of which kind."""
        kind, meaning = _describe(feature)
        self._features_by_kind[kind].append(feature.name)
        self.columns[meaning].append(feature.name)

    def sum_up_features(self) -> None:
        """Adds a note for each kind of feature that was found, or one that says that there is none."""
        for kind, names in self._features_by_kind.items():
            self.notes.append(f"{kind} columns: {short_list(names)}")
        if not self._features_by_kind:
            self.notes.append("There is no feature column: only methods that read labels or links can learn.")


def _describe(feature: Feature) -> tuple[str, str]:
    """Returns a feature's kind in one word, and in full what its cells were read as."""
    if feature.categories:
        return "One-hot", f"{len(feature.categories):,} categories"
    if feature.date:
        order = {True: ", day first", False: ", month first", None: ""}[feature.day_first]
        return "Date", f"date{order}, as days since 1970"
    if feature.text:
        return "Text", f"text, as TF-IDF and its {feature.length:,} principal components"
    if feature.length:
        return "Vector", f"vector of {feature.length:,} numbers"

    if feature.unit is None:
        meaning = "number"
    elif feature.unit == "%":
        meaning = "percentage, as a fraction"
    else:
        meaning = f"amount in {feature.unit}"
    if feature.decimal == ",":
        meaning += ", with a decimal comma"
    return "Numeric", meaning
