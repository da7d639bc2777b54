"""A `TableDataset` is a dataset that remembers how a user's tables became it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import pyarrow

from ...data.dataset import Dataset
from ...errors import Note
from ...wording import printable
from .fitted_columns import with_columns_fitted_to_splits
from .layout import Layout
from .leaks import with_leak_warnings
from .text import Vocabulary


class Reading(NamedTuple):
    """Says how a user's tables became a dataset, so that their columns can be fitted to other rows."""

    is_seen: np.ndarray  # for each node of the tables, whether the columns were fitted to it
    notes: Sequence[Note]  # the first of the dataset's notes
    read_again: Callable[
        [pyarrow.Array], "TableDataset"
    ]  # reads them again, and learns from the nodes with these ids only


@dataclass(frozen=True, eq=False)
class TableDataset(Dataset):
    """Adds what a saved model needs to read later tables alike. A graph that came as tensors has none of that."""

    layout: Layout | None = None
    vocabularies: Sequence[Vocabulary] = ()  # one for each text column
    reading: Reading | None = None

    @classmethod
    def of(cls, dataset: Dataset) -> "TableDataset":
        """Returns any dataset as one of this class."""
        if isinstance(dataset, TableDataset):
            return dataset
        return cls(**{field.name: getattr(dataset, field.name) for field in fields(dataset)})

    def fitted_to_splits(self) -> "TableDataset":
        return with_leak_warnings(with_columns_fitted_to_splits(self))

    def how_columns_were_read(self) -> list[str]:
        if self.layout is None:
            return []
        lines = [f"{meaning}: {', '.join(map(printable, names))}" for meaning, names in self.layout.columns.items()]
        return lines + self.layout.suggestions
