"""`ParsedTables` hold what a trained model reads of some tables, in a form that no longer depends on their files.

So the rows of a CSV file with decimal commas can be put below those of a DataFrame, and be kept as Parquet.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ...errors import Note
from .edges import EdgeColumns
from .table import Column, as_numpy, text_array

DAYS = "days"  # the `stored_type` of dates that have become days since 1970


@dataclass(frozen=True, eq=False)
class ParsedTables:
    """A node table and its edge tables. Numbers, dates and times are float64, with null in their gaps."""

    ids: Column
    labels: Column  # numbers, or texts in which each of the model's classes has the model's own spelling
    time: Column | None
    keys: Sequence[Column]
    features: Sequence[Column]  # in the order of the layout's
    edges: Sequence[EdgeColumns]  # none if they were not given
    # These describe the tables as they were given, and are not remembered.
    has_label_column: bool = True
    label_type: str | None = None
    notes: Sequence[Note] = ()

    def __len__(self) -> int:
        return len(self.ids.rows)

    @property
    def time_and_keys(self) -> list[Column]:
        """The columns that say where a row stands among the others."""
        return [*self.keys] if self.time is None else [self.time, *self.keys]

    @property
    def columns(self) -> list[Column]:
        """All columns of the node table."""
        return [self.ids, self.labels, *self.time_and_keys, *self.features]

    @property
    def edge_count(self) -> int:
        return sum(len(table.source.rows) for table in self.edges)

    @property
    def has_edges(self) -> bool:
        return self.edge_count > 0

    def with_columns(self, columns: Sequence[Column]) -> "ParsedTables":
        """Returns the tables with these in the place of `columns`."""
        ids, labels, *others = columns
        time = None if self.time is None else others.pop(0)
        keys, features = others[: len(self.keys)], others[len(self.keys) :]
        return replace(self, ids=ids, labels=labels, time=time, keys=keys, features=features)


def with_numbers(column: Column, numbers: np.ndarray, are_days: bool = False) -> Column:
    """Returns the column with these cells, (rows,) or (rows, length). NaN marks a gap."""
    if numbers.ndim == 1:
        values = pa.array(numbers, pa.float64(), from_pandas=True)
    else:
        is_gap = np.isnan(numbers).all(1)
        starts = np.concatenate([[0], np.cumsum(~is_gap) * numbers.shape[1]])
        items = pa.array(numbers[~is_gap].ravel(), pa.float64())
        values = pa.LargeListArray.from_arrays(starts, items, mask=pa.array(is_gap))
    return Column(column.name, values, column.file, column.rows, stored_type=DAYS if are_days else None)


def numbers_in(column: Column, length: int | None = None) -> np.ndarray:
    """Returns what `with_numbers` was given. A column of vectors needs their length."""
    if length is None:
        return as_numpy(column.values)
    numbers = np.full((len(column.rows), length), np.nan)
    numbers[column.filled] = as_numpy(column.values.flatten()).reshape(-1, length)
    return numbers


def rows_at(column: Column, places: np.ndarray) -> Column:
    """Returns the column's cells at these places."""
    return replace(column, values=column.values.take(places), rows=column.rows[places])


def empty_like(column: Column, rows_of: Column) -> Column:
    """Returns a column of the first one's kind, with an empty cell for each row of the second."""
    count = len(rows_of.rows)
    values = text_array([""] * count) if column.is_text else pa.nulls(count, column.values.type)
    return replace(column, values=values, file=rows_of.file, rows=rows_of.rows)


def stacked(new: Column, old: Column) -> Column:
    """Returns the new cells above the old ones, under the old name. Cells of two types become text."""
    if not len(new.rows) or not len(old.rows):
        return replace(new, name=old.name) if len(new.rows) else old
    have_one_type = new.values.type == old.values.type
    values = pa.concat_arrays([new.values, old.values] if have_one_type else [new.written, old.written])
    rows = np.concatenate([new.rows, old.rows])
    return Column(old.name, values, new.file, rows, stored_type=old.stored_type or new.stored_type)


def stacked_edges(new: EdgeColumns, old: EdgeColumns) -> EdgeColumns:
    """Returns the new edges above the old ones. A column that only one of the two has is empty in the other."""
    columns: list[Column | None] = []
    for upper, lower in zip(new, old, strict=True):
        either = upper or lower
        if either is None:
            columns.append(None)
        else:
            columns.append(stacked(upper or empty_like(either, new.source), lower or empty_like(either, old.source)))
    return EdgeColumns._make(columns)


def edges_where(edges: EdgeColumns, kept: np.ndarray) -> EdgeColumns:
    """Returns only the edges for which `kept` holds."""
    return EdgeColumns._make(column and column.where(kept) for column in edges)
