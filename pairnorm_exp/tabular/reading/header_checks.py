"""Checks that a table has a header if it was read with one, and has none if it was read without."""

import re
from collections.abc import Sequence

import pyarrow as pa

from ...errors import DataWarning, Note
from ...wording import short_list
from .column_guesses import END_ROLES, is_usual_name
from .likeness import (
    FEWEST_ROWS_TO_COMPARE,
    cell_likeness,
    first_row_and_sample,
    looks_like_data,
    looks_like_data_but_for_its_id,
    starts_with_names,
)
from .options import Options
from .problems import Problems
from .table import Column, Table, TableKind, distinct_texts, is_in, is_position, position_names, text_array

_NAME_THAT_ENDS_IN_ID = r"(?:^|[_ ])(?i:id)$|[a-z]I[dD]$"  # as id, node_id and txId do
# pandas heads unnamed columns 0, 1, 2, 3 and so on. But a shorter row, such as 0, 1, may well be data.
_FEWEST_POSITIONS_IN_A_HEADER = 4


def check_headers(
    node_tables: Sequence[Table], edge_tables: Sequence[Table], options: Options, problems: Problems
) -> None:
    """Adds a problem for each header read as data, each row of data read as a header, and each empty node table."""
    tables: list[tuple[Table, TableKind]] = [(table, "nodes") for table in node_tables]
    tables += [(table, "edges") for table in edge_tables]

    for table, kind in tables:
        if table.header_row:
            ids = _likely_ids(table, node_tables, edge_tables)
            _check_header_is_no_data(table, kind=kind, ids=ids, options=options, problems=problems)
        elif has_unread_header(table, kind):
            first_row, _ = first_row_and_sample(table)
            problems.add(
                f"{table.file} seems to have a header ({short_list(first_row)}), but was read without one. "
                "Name its columns in the dataset.*_column keys; dataset.header=false is then for the other table."
            )
    if problems.lines:
        return

    for table in node_tables:
        if not len(table) and not _lacks_key_columns(table, _key_names("nodes", options)):
            problems.add(f"{table.file} is empty below its header. Add at least one row.")


def has_unread_header(table: Table, kind: TableKind) -> bool:
    """Says whether a table that was read without a header seems to have one."""
    if table.has_header or not len(table):
        return False
    if kind == "edges" and _starts_with_usual_end_names(table):
        return True
    if kind == "nodes" and _starts_with_usual_id_and_label_names(table):
        return True
    return starts_with_names(table)


def warn_of_odd_first_row(table: Table, ids: pa.Array, notes: list[Note]) -> None:
    """Warns if the first row of a table without a header is unlike the others. Among words, only this tells a header.

    Args:
        table: A node table or the edge table.
        ids: The ids that the other tables have.
        notes: The list that gets the warning.
    """
    if table.has_header or len(table) < FEWEST_ROWS_TO_COMPARE:
        return
    first_row, sample = first_row_and_sample(table)
    if not any(cell_likeness(first_row, sample, ids)):
        notes.append(
            DataWarning(
                f"{table.file}: the first row ({short_list(first_row)}) is read as data, but is unlike the "
                "others. If it is a header, name its columns in the dataset.*_column keys."
            )
        )


def _starts_with_usual_end_names(edges: Table) -> bool:
    first_row, _ = first_row_and_sample(edges)
    if len(first_row[0]) <= 1:  # u and v may well be nodes
        return False
    return all(is_usual_name(cell, role) for cell, role in zip(first_row, END_ROLES, strict=False))


def _starts_with_usual_id_and_label_names(nodes: Table) -> bool:
    """Says whether the first row has names such as txId and class, and no other row has that name of the label."""
    if len(nodes) < FEWEST_ROWS_TO_COMPARE:
        return False
    first_row, sample = first_row_and_sample(nodes)
    if not re.search(_NAME_THAT_ENDS_IN_ID, first_row[0]):
        return False
    return any(
        is_usual_name(cell, "label") and cell not in column.distinct.words
        for cell, column in zip(first_row, sample.columns, strict=True)
    )


def _likely_ids(checked: Table, node_tables: Sequence[Table], edge_tables: Sequence[Table]) -> pa.Array:
    """Returns the cells in the first two columns of the edge tables, and of each node table but the checked one."""
    columns: list[Column] = []
    for table in node_tables:
        if table is not checked:
            columns += table.columns[:2]
    for table in edge_tables:
        columns += table.columns[:2]
    return distinct_texts(columns)


def _key_names(kind: TableKind, options: Options) -> list[str]:
    """Returns the names of the columns that a table of this kind cannot do without."""
    if kind == "edges":
        return [options.source_column, options.target_column]
    return [options.id_column]


def _lacks_key_columns(table: Table, key_names: Sequence[str]) -> bool:
    return table.has_header and any(table.find(name) is None for name in key_names)


def _check_header_is_no_data(
    table: Table, kind: TableKind, ids: pa.Array, options: Options, problems: Problems
) -> None:
    names = [column.name for column in table.columns]
    key_names = _key_names(kind, options)
    data_rows_above = [number for number, row in table.title if looks_like_data(row, table, ids)]

    # If the keys give positions, a row of data that happens to hold those numbers is taken for the header.
    keys_are_positions = all(is_position(name) for name in key_names)
    is_numbered_by_pandas = len(names) >= _FEWEST_POSITIONS_IN_A_HEADER and names == position_names(len(names))
    may_match_by_chance = keys_are_positions and options.header is None and not is_numbered_by_pandas
    header_is_in_doubt = may_match_by_chance or bool(data_rows_above) or _lacks_key_columns(table, key_names)

    if not header_is_in_doubt or not _header_looks_like_data(table, kind, ids):
        if data_rows_above:
            problems.add(
                f"{table.file}, row {data_rows_above[0]}: this is like the data, but stands above the header in row "
                f"{table.header_row}. Move the header to the top."
            )
    elif options.header is False:  # it was read with a header all the same, for a word among numbers
        problems.add(
            f"{table.file}, row {table.header_row} ({short_list(names)}) has a word where the others have numbers. "
            "Correct that cell or, if the row is a header, name its columns in the dataset.*_column keys."
        )
    else:
        first_data_row = min([*data_rows_above, table.header_row or 1])
        problem = (
            f"{table.file} seems to have no header, and so no column {key_names[0]!r}: "
            f"row {first_data_row} is like the others. With dataset.header=false, columns go by their position from 0."
        )
        if may_match_by_chance and not data_rows_above:
            problem += " If that row is its header, set dataset.header=true."
        problems.add(problem, header=False)


def _header_looks_like_data(table: Table, kind: TableKind, ids: pa.Array) -> bool:
    names = [column.name for column in table.columns]
    if kind == "edges" and is_in(text_array(names[:2]), ids).any():
        return True
    return looks_like_data(names, table, ids) or looks_like_data_but_for_its_id(names, table)
