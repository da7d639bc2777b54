"""Brings the tables down to one row for each listed node, and one for each edge."""

from collections.abc import Sequence

import pyarrow as pa

from ...errors import Note
from .header_checks import warn_of_odd_first_row
from .join import join_node_tables
from .numeric_ids import refuse_large_float_ids
from .roles import Roles
from .stray_rows import without_stray_edges, without_stray_nodes
from .table import Table, text_array


def node_and_edge_rows(
    node_tables: Sequence[Table], edge_tables: Sequence[Table], roles: Roles, notes: list[Note]
) -> tuple[Table, list[Table]]:
    """Returns the joined node table and the edge tables, all without comments and totals."""
    for table in (*node_tables, *edge_tables):
        notes += table.notes

    end_columns = [table[name] for table, own in zip(edge_tables, roles.edges, strict=True) for name in own.ends]
    ends = [column.first_mentions.column for column in end_columns]
    for table, id_name in zip(node_tables, roles.ids, strict=True):
        refuse_large_float_ids(table[id_name])  # this comes first, because rounding makes duplicates
    for end in ends:
        refuse_large_float_ids(end)

    edge_ends = pa.concat_arrays([text_array([]), *(end.cells for end in ends)])
    node_tables = [
        without_stray_nodes(table, id_name=id_name, label_name=roles.label, edge_ends=edge_ends, notes=notes)
        for table, id_name in zip(node_tables, roles.ids, strict=True)
    ]
    nodes = join_node_tables(node_tables, roles.ids, notes)
    listed_ids = nodes[roles.ids[0]].cells
    edges = [
        without_stray_edges(table, end_names=own.ends, listed_ids=listed_ids, notes=notes)
        for table, own in zip(edge_tables, roles.edges, strict=True)
    ]

    for table in node_tables:
        warn_of_odd_first_row(table, edge_ends, notes)
    for table in edges:
        warn_of_odd_first_row(table, listed_ids, notes)
    return nodes, edges
