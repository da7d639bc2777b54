"""Numbers the nodes, and reads the edge tables into pairs of those numbers and their weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DataError, Note
from ...wording import short_list
from .id_spelling import check_id_spelling, check_unlisted_ids, refuse_spreadsheet_exponents
from .numbers import NumericCells
from .numeric_ids import check_no_listed_twin, refuse_ids_rounded_in_transit, spelled_as_listed
from .options import Options
from .table import Column, as_numpy, is_in, text_array


class EdgeColumns(NamedTuple):
    """Holds the columns of one edge table that have a role."""

    source: Column
    target: Column
    weight: Column | None
    kind: Column | None  # the one that dataset.type_column names
    time: Column | None

    @property
    def present(self) -> list[Column]:
        return [column for column in self if column is not None]


class EdgeList(NamedTuple):
    """Holds the edges of one table, in the order of its rows."""

    source: np.ndarray  # node numbers, in 32 bits
    target: np.ndarray  # node numbers or, in a bipartite graph, the numbers of this table's targets
    weights: np.ndarray | None
    columns: EdgeColumns

    def where(self, kept: np.ndarray) -> "EdgeList":
        """Returns only the edges for which `kept` holds. Of the columns, only the types are cut too."""
        kind = None if self.columns.kind is None else self.columns.kind.where(kept)
        weights = None if self.weights is None else self.weights[kept]
        return EdgeList(self.source[kept], self.target[kept], weights, columns=self.columns._replace(kind=kind))


def number_nodes(
    listed: Column, tables: Sequence[EdgeColumns], options: Options, notes: list[Note]
) -> tuple[list[str], list[EdgeList]]:
    """Returns the ids by node number, as the user wrote them, and each table's edges.

    The listed nodes come first, in their order, and then those that only edges name, sorted.

    Args:
        listed: The id column of the node table.
        notes: The list that gets a note on new nodes.
    """
    weights = [read_weights(table.weight, options.decimal) for table in tables]
    ends_by_table = []  # only those that name nodes, and without their repeats
    unlisted_by_table = []
    for table in tables:
        for end in (table.source, table.target):
            end.refuse(~end.filled, "the id is empty. Give every edge both ends.")
        ends = [table.source] if options.bipartite else [table.source, table.target]
        ends = [spelled_as_listed(end.first_mentions.column, listed) for end in ends]
        mentioned = pc.unique(pa.concat_arrays([end.cells for end in ends]))
        unlisted_by_table.append(_find_unlisted(listed, ends=ends, mentioned=mentioned, notes=notes))
        ends_by_table.append(ends)
    unlisted = pc.unique(pa.concat_arrays([text_array([]), *unlisted_by_table])).sort()

    ids = listed.written.to_pylist()
    if len(unlisted):
        all_ends = [end for ends in ends_by_table for end in ends]
        first_mentions = pc.index_in(unlisted, pa.concat_arrays([end.cells for end in all_ends]))
        new_ids = pa.concat_arrays([end.written for end in all_ends]).take(first_mentions).to_pylist()
        ids += new_ids
        notes.append(f"{len(new_ids):,} nodes appear only among the edges: {short_list(new_ids)}.")

    known = pa.concat_arrays([listed.cells, unlisted])
    edge_lists = []
    for table, ends, weight in zip(tables, ends_by_table, weights, strict=True):
        numbers = as_numpy(pc.index_in(pa.concat_arrays([end.cells for end in ends]), known))
        of_sources, of_targets = np.split(numbers, [len(ends[0].rows)])
        source = of_sources[table.source.first_mentions.place_of_row]
        if options.bipartite:
            target = group_numbers(table.target)
        else:
            target = of_targets[table.target.first_mentions.place_of_row]
        edge_lists.append(EdgeList(source=source, target=target, weights=weight, columns=table))
    return ids, edge_lists


def group_numbers(column: Column) -> np.ndarray:
    """Returns each row's place among the column's sorted different values, which the order of rows does not change.

    7.0 is the same as 7, since one empty cell makes pandas write whole numbers so.
    """
    different, place_of_row = column.first_mentions
    values = pc.replace_substring_regex(different.cells, r"^(-?\d+)\.0$", r"\1")
    return as_numpy(pc.index_in(values, pc.unique(values).sort())).astype(np.int64)[place_of_row]


def read_weights(column: Column | None, given_decimal_mark: str | None) -> np.ndarray | None:
    """Returns each edge's weight, or None if the column is absent or empty."""
    if column is None or not column.filled.any():
        return None
    no_weight = "{} is not a weight. Give a number of 0 or more, or set dataset.weight_column=null."
    cells = NumericCells.of(column, missing_values=())
    cells.column.refuse(~cells.valid, no_weight)
    decimal_mark = cells.find_decimal_mark(given_decimal_mark, marks={})
    weights = cells.values(decimal_mark, cells.find_unit()).astype(np.float32)
    column.refuse(np.isnan(weights) | (weights < 0), no_weight)
    return weights


def _find_unlisted(listed: Column, ends: Sequence[Column], mentioned: pa.Array, notes: list[Note]) -> pa.Array:
    """Returns the ids that only the edges have, sorted, and refuses them if they look like a mistake."""
    file = ends[0].file
    unlisted = mentioned.filter(~is_in(mentioned, listed.cells)).sort()
    if len(unlisted):
        for column in (listed, *ends):
            refuse_spreadsheet_exponents(column)
        for end in ends:
            refuse_ids_rounded_in_transit(end, others=listed)
            refuse_ids_rounded_in_transit(listed, others=end)
        check_id_spelling(listed=listed, unlisted=unlisted, mentioned=mentioned, file=file, notes=notes)
        check_no_listed_twin(unlisted, listed, file)
        check_unlisted_ids(unlisted, file, notes)
    if len(mentioned) and len(unlisted) == len(mentioned):
        advice = " With dataset.bipartite=true, the nodes have to be the sources." if len(ends) == 1 else ""
        raise DataError(
            f"No id in {file} (such as {mentioned[0].as_py()!r}) is in {listed.file} (such as "
            f"{listed.cells[0].as_py()!r}). Ids are compared as text, so write them the same way in both.{advice}"
        )
    return unlisted
