"""The graph that an estimator was fitted on, and what becomes of it when rows and edges are added."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from ..wording import short_list
from .estimator_inputs import column_named


@dataclass(frozen=True)
class RememberedGraph:
    """Holds rows, with their ids in the index, and edge tables. A model that the command has trained has neither."""

    rows: pd.DataFrame
    edges: Sequence[pd.DataFrame]

    def changed_ids(self, rows: pd.DataFrame) -> list[str]:
        """Returns the ids of those rows that would replace one with other values."""
        places = _as_text(self.rows.index).get_indexer(_as_text(rows.index))
        new = self._own_columns_of(rows)[places >= 0]
        old = self.rows.iloc[places[places >= 0]]
        is_changed = np.zeros(len(new), bool)
        for name in old:
            is_changed |= ~_are_equal(old[name], new[name])
        return _as_text(new.index[is_changed]).tolist()

    def with_added(self, rows: pd.DataFrame, edges: Sequence[pd.DataFrame], edge_time: str | None) -> "RememberedGraph":
        """Returns the graph whose first rows are these. They replace those that have the same ids.

        Args:
            edge_time: the name of the edges' column of times, which the old or the new edges may lack.
        """
        if not len(self.rows):
            return RememberedGraph(rows, edges)
        others = self.rows[~_as_text(self.rows.index).isin(_as_text(rows.index))]
        all_rows = _one_below_the_other(self._own_columns_of(rows), others)
        if not edges:
            return RememberedGraph(all_rows, self.edges)
        if len(edges) != len(self.edges):
            raise DataError(
                f"The number of edge tables was {len(self.edges)} in fit, and is now {len(edges)}. "
                "Give as many, in the same order, if need be with no rows."
            )
        pairs = zip(self.edges, edges, strict=True)
        return RememberedGraph(all_rows, [_with_more_edges(old, new, edge_time) for old, new in pairs])

    def edges_to_read(self, options: Mapping[str, Any]) -> list[pd.DataFrame]:
        """Returns the edge tables. With times, an edge waits until its ends have rows, since only those have a time.

        Args:
            options: the keys of `dataset=files`.
        """
        if not options.get("time_column"):
            return list(self.edges)
        ends = ["source_column"] if options.get("bipartite") else ["source_column", "target_column"]
        ids = _as_text(self.rows.index)
        tables = []
        for table in self.edges:
            for column in filter(None, [column_named(table, options[end]) for end in ends]):
                table = table[_as_text(pd.Index(table[column])).isin(ids)]
            tables.append(table)
        return tables

    def _own_columns_of(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Returns the columns that the remembered rows have, under the names that they have there."""
        return _same_columns(rows, like=self.rows, what="X")


def _same_columns(table: pd.DataFrame, like: pd.DataFrame, what: str) -> pd.DataFrame:
    spellings = {name: name if name in table else column_named(table, name) for name in like}
    absent = [name for name, spelling in spellings.items() if spelling is None]
    if absent:
        raise DataError(f"{what} lacks columns that the model reads: {short_list(absent)}. Add them.")
    return table[list(spellings.values())].set_axis(list(spellings), axis=1)


def _with_more_edges(old: pd.DataFrame, new: pd.DataFrame, time: str | None) -> pd.DataFrame:
    if not len(new):
        return old
    if time and (column_named(old, time) or column_named(new, time)):
        old, new = (table if column_named(table, time) else table.assign(**{time: None}) for table in (old, new))
    return _one_below_the_other(old, _same_columns(new, like=old, what="edges")).reset_index(drop=True)


def _one_below_the_other(upper: pd.DataFrame, lower: pd.DataFrame) -> pd.DataFrame:
    """Joins two tables. One without rows is left out, since it would change the types of the other's columns."""
    return pd.concat([table for table in (upper, lower) if len(table)])


def _as_text(ids: pd.Index) -> pd.Index:
    """Returns ids as the readers compare them, in which 7.0 is 7."""
    return ids.astype(str).str.removesuffix(".0") if ids.dtype.kind == "f" else ids.astype(str)


def _are_equal(first: pd.Series, second: pd.Series) -> np.ndarray:
    """Compares two columns row by row. Two gaps are equal."""
    first_is_gap, second_is_gap = first.isna().to_numpy(), second.isna().to_numpy()
    if pd.api.types.is_numeric_dtype(first) and pd.api.types.is_numeric_dtype(second):
        rounding = 1e-6 if "float32" in (str(first.dtype).lower(), str(second.dtype).lower()) else 1e-14
        numbers = [column.to_numpy(float, na_value=0) for column in (first, second)]
        is_same = np.isclose(numbers[0], numbers[1], rtol=rounding, atol=0)
    else:
        is_same = np.array([np.array_equal(a, b) for a, b in zip(_cells(first), _cells(second), strict=True)], bool)
    return np.where(first_is_gap | second_is_gap, first_is_gap & second_is_gap, is_same)


def _cells(column: pd.Series) -> pd.Series:
    return column.astype(object).where(column.notna(), None)
