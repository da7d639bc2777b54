"""A `TableDataset` is a dataset that remembers how a user's tables became it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
import pyarrow
import torch

from ...data.dataset import Dataset, undirected
from ...data.undirected import PlainEdges
from ...data.union import union_edges
from ...errors import Note
from ...wording import printable
from .fitted_columns import with_columns_fitted_to_splits
from .layout import Layout
from .leaks import with_leak_warnings
from .parsed import ParsedTables
from .text import Vocabulary


class Reading(NamedTuple):
    """Says how a user's tables became a dataset, so that their columns can be fitted to other rows."""

    is_seen: np.ndarray  # for each node of the tables, whether the columns were fitted to it
    notes: Sequence[Note]  # the first of the dataset's notes
    # This reads them again, and learns from the nodes with these ids only.
    read_again: Callable[[pyarrow.Array], "TableDataset"]
    parse: Callable[[Layout, Sequence[str]], ParsedTables]  # reads them again, for a model with these classes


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


NO_EDGES_YET = torch.empty(0)


class Unlinked(NamedTuple):
    """Holds a dataset that has `NO_EDGES_YET`. Sorting them takes much memory, so the tables are freed first."""

    dataset: TableDataset
    plain_edges: PlainEdges  # none beside relations
    is_seen: np.ndarray | None = None  # for training, (nodes,): whether the columns were fitted to the node

    def linked(self) -> TableDataset:
        """Returns the dataset with its edges."""
        pyarrow.default_memory_pool().release_unused()  # or it would keep what the tables took
        context, nodes = self.dataset.context, len(self.dataset.y)
        if context.relations:
            edge_index, edge_weight = union_edges(context, nodes, seed=0)
        else:
            edge_index, edge_weight = undirected(*self.plain_edges, nodes=nodes)
        return replace(self.dataset, edge_index=edge_index, edge_weight=edge_weight)
