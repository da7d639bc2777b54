"""Node tables → one, with a row for each id."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .edges import check_id_spelling
from .limits import check_table_size
from .table import Column, Table, as_numpy, canonical_name, is_in


def join_node_tables(tables: Sequence[Table], id_names: Sequence[str], notes: list[str]) -> Table:
    """The first table's nodes in its order, then those that only later ones have. The id column is the first's."""
    for table, name in zip(tables, id_names, strict=True):
        _check_ids(table[name])
    whole = tables[0]
    for table, name in zip(tables[1:], id_names[1:], strict=True):
        old, new = whole[id_names[0]], table[name]
        fresh = ~is_in(new.cells, old.cells)
        check_id_spelling(old, new.cells.filter(fresh), new.cells, table.file, notes)
        shares = any(whole.find(column.name) for column in table.columns if column is not new)
        new.refuse(
            fresh & (fresh.all() and not shares),
            f"neither {{}} nor any other id here is in {whole.file}. Write them the same way in both.",
        )
        if (lacking := len(whole) - int((~fresh).sum())) or fresh.any():
            notes.append(f"{table.file} lacks {lacking:,} of the nodes in {whole.file}, and adds {fresh.sum():,}.")
        ids = pa.concat_arrays([old.cells, new.cells.filter(fresh)])
        file = f"{whole.file} + {table.file}"
        check_table_size(file, len(ids) * (len(whole.columns) + len(table.columns) - 1))
        here, there = pc.index_in(ids, old.cells), pc.index_in(ids, new.cells)
        columns = {canonical_name(column.name): _moved(column, here) for column in whole.columns}
        for column in table.columns:
            key, moved = canonical_name(old.name if column is new else column.name), _moved(column, there)
            columns[key] = _merged(columns[key], moved) if key in columns else moved
        whole = Table(file, list(columns.values()), table.has_header)
    return whole


def _check_ids(ids: Column) -> None:
    ids.refuse(~ids.filled, "the id is empty. Give every node one.")
    first = as_numpy(pc.index_in(ids.cells, ids.cells))
    if (again := first != np.arange(len(first))).any():
        ids.refuse(again, f"duplicate id {{}}, first in row {ids.rows[first[again][0]]}. Keep one row per node.")


def _moved(column: Column, places: pa.Array) -> Column:
    values = column.values.take(places)
    rows = column.rows[as_numpy(places.fill_null(0))]
    return replace(column, values=values.fill_null("") if column.is_text else values, rows=rows)


def _merged(old: Column, new: Column) -> Column:
    """Two tables may both have a column, if they agree wherever both have a value."""
    differ = old.filled & new.filled & as_numpy(pc.not_equal(old.cells, new.cells))
    new.refuse(differ, f"{{}} is not what {old.file} has for this node. Rename or delete one of the two columns.")
    if not (new.filled & ~old.filled).any():
        return old
    same_type = old.values.type == new.values.type
    values = pc.if_else(old.filled, *((old.values, new.values) if same_type else (old.written, new.written)))
    rows, pointed = (
        np.where(old.filled, old.rows, new.rows),
        old.has_stored_numbers or new.has_stored_numbers or not same_type,
    )
    return replace(old, values=values, file=f"{old.file} or {new.file}", rows=rows, has_stored_numbers=pointed)
