"""Records how a user's tables were read. A saved model keeps this."""

from dataclasses import dataclass, field, fields
from typing import Any

from .options import Options


@dataclass(frozen=True)
class Feature:
    """A column of a node table that a model reads."""

    name: str
    categories: list[str] | None = None  # one-hot encoded in this order; None for numbers
    length: int | None = None  # of the vector in each cell
    date: bool = False
    # How the cells were written, for a later table that does not show it.
    day_first: bool | None = None
    decimal: str | None = None
    unit: str | None = None
    declared: bool = False  # dataset.numeric or dataset.dates names it
    # Saved models of format 1 lack these two.
    is_flag: bool | None = None  # it held no numbers but 0 and 1
    empty_share: float | None = None  # of the rows that the model was trained on
    text: bool = False  # dataset.text names it, and `length` counts the principal components of its TF-IDF
    offsets: list[float] | None = None  # subtracted from its numbers before they are rounded; see `data.offsets`

    @property
    def width(self) -> int:
        """The number of features that the column becomes."""
        if self.categories:
            return len(self.categories)
        return self.length or 1


@dataclass(frozen=True)
class EdgeKind:
    """The edges that make one relation or, if they are directed, two."""

    name: str
    table: int  # the place of their table in dataset.edges
    value: str | None = None  # in the type column; None for all of the table's edges that are of no other kind


@dataclass(frozen=True)
class Layout:
    """How a user's tables were read, so that later ones can be read alike."""

    options: dict[str, Any]  # the arguments of `read_files`, less the paths
    features: list[Feature]
    weighted: bool  # whether any edge table had weights
    columns: dict[str, list[str]] = field(default_factory=dict)  # all their names, by what they were read as
    label_type: str | None = None  # as `tabular.reading.stored_types` names it; None for text
    labels_from_text_file: bool = False  # such a file cannot say which type its labels have
    # Saved models of formats 1 and 2 lack the fields below.
    edge_tables: int = 1
    edge_files: list[str] = field(default_factory=list)  # their names, if there are several
    unweighted_tables: list[int] = field(default_factory=list)  # the places of those that had no weights
    edge_kinds: list[EdgeKind] = field(default_factory=list)  # none for one plain edge table
    time: Feature | None = None  # how the time column was written
    label_decimal: str | None = None  # the decimal mark of labels that are numbers
    suggestions: list[str] = field(default_factory=list)  # for a dry run to show
    # Saved models of formats 1 to 4 lack the fields below.
    label_offset: float = 0.0  # subtracted from labels that are numbers, and added to the predictions
    edge_time: Feature | None = None  # how the edges' times were written, if they had any

    @property
    def reading_options(self) -> Options:
        """The options, with the defaults for the keys that an earlier release did not have."""
        return Options(**{key.name: self.options[key.name] for key in fields(Options) if key.name in self.options})

    @property
    def offsets(self) -> list[float]:
        """The offset of each column of the feature matrix."""
        return [offset for feature in self.features for offset in feature.offsets or [0.0] * feature.width]
