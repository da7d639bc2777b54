"""Joins several node tables into one, which has a row for each id."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data.limits import check_table_size
from ...errors import Note
from .id_spelling import check_id_spelling
from .table import Column, Table, as_numpy, canonical_name, is_in


def join_node_tables(tables: Sequence[Table], id_names: Sequence[str], notes: list[Note]) -> Table:
    """Returns the first table's nodes in its order, and then those that only later tables have.

    Args:
        tables: The node tables.
        id_names: The name of each table's id column. The result's id column has the first of them.
        notes: The list that gets a note for each table whose nodes differ from those before it.
    """
    for table, id_name in zip(tables, id_names, strict=True):
        _check_ids(table[id_name])
    joined = tables[0]
    for table, id_name in zip(tables[1:], id_names[1:], strict=True):
        joined = _join_two(
            left=joined, left_ids=joined[id_names[0]], right=table, right_ids=table[id_name], notes=notes
        )
    return joined


def _check_ids(ids: Column) -> None:
    ids.refuse(~ids.filled, "the id is empty. Give every node one.")
    first_places = as_numpy(pc.index_in(ids.cells, ids.cells))
    is_repeat = first_places != np.arange(len(first_places))
    if is_repeat.any():
        first_row = ids.rows[first_places[is_repeat][0]]
        ids.refuse(is_repeat, f"duplicate id {{}}, first in row {first_row}. Keep one row per node.")


def _join_two(left: Table, left_ids: Column, right: Table, right_ids: Column, notes: list[Note]) -> Table:
    is_new = ~is_in(right_ids.cells, left_ids.cells)
    new_ids = right_ids.cells.filter(is_new)
    check_id_spelling(listed=left_ids, unlisted=new_ids, mentioned=right_ids.cells, file=right.file, notes=notes)
    # Tables with a column in common may list different nodes. Other tables have to share some.
    share_a_column = any(left.find(column.name) for column in right.columns if column is not right_ids)
    if is_new.all() and not share_a_column:
        right_ids.refuse(
            is_new, f"neither {{}} nor any other id here is in {left.file}. Write them the same way in both."
        )
    shared_count = len(right) - len(new_ids)
    lacking_count = len(left) - shared_count
    if lacking_count or len(new_ids):
        notes.append(f"{right.file} lacks {lacking_count:,} of the nodes in {left.file}, and adds {len(new_ids):,}.")

    ids = pa.concat_arrays([left_ids.cells, new_ids])
    file = f"{left.file} + {right.file}"
    check_table_size(file, cells=len(ids) * (len(left.columns) + len(right.columns) - 1))

    places_in_left = pc.index_in(ids, left_ids.cells)
    places_in_right = pc.index_in(ids, right_ids.cells)
    columns = {canonical_name(column.name): _take_rows(column, places_in_left) for column in left.columns}
    for column in right.columns:
        name = canonical_name(left_ids.name if column is right_ids else column.name)
        aligned = _take_rows(column, places_in_right)
        columns[name] = _merge(columns[name], aligned) if name in columns else aligned
    return Table(file, list(columns.values()), has_header=right.has_header)


def _take_rows(column: Column, places: pa.Array) -> Column:
    """Returns the column's cells at those places, and an empty cell for each null among the places."""
    values = column.values.take(places)
    if column.is_text:
        values = values.fill_null("")
    return replace(column, values=values, rows=column.rows[as_numpy(places.fill_null(0))])


def _merge(left: Column, right: Column) -> Column:
    """Returns one column for two of the same name, which have to agree wherever both have a value."""
    disagree = left.filled & right.filled & as_numpy(pc.not_equal(left.cells, right.cells))
    right.refuse(disagree, f"{{}} is not what {left.file} has for this node. Rename or delete one of the two columns.")
    right_adds_values = (right.filled & ~left.filled).any()
    if not right_adds_values:
        return left

    same_type = left.values.type == right.values.type
    if same_type:
        values = pc.if_else(left.filled, left.values, right.values)
    else:
        values = pc.if_else(left.filled, left.written, right.written)
    return replace(
        left,
        values=values,
        file=f"{left.file} or {right.file}",
        rows=np.where(left.filled, left.rows, right.rows),
        has_stored_numbers=left.has_stored_numbers or right.has_stored_numbers or not same_type,
        stored_type=left.stored_type if same_type and left.stored_type == right.stored_type else None,
    )
