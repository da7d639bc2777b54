"""Reads the node tables and the edge tables that the user gave, each with its header found."""

from collections.abc import Sequence
from dataclasses import replace

from ...errors import DataError
from .header import WantedNames
from .header_checks import has_unread_header
from .options import Options
from .read import read_table
from .table import Source, Table, TableKind, is_position


def read_sources(
    nodes: Source | Sequence[Source], edges: Source | Sequence[Source] | None, options: Options, training: bool
) -> tuple[list[Table], list[Table]]:
    """Returns the node tables and the edge tables.

    Args:
        nodes: A path or a DataFrame, or a list of them.
        edges: The same, or None.
        options: The user's options.
        training: If it is False, the tables are for a trained model, and need no labels.
    """
    node_sources = _as_list(nodes)
    if not node_sources:
        raise DataError("The list of node tables is empty. Give a path or a pandas DataFrame, or a list of them.")
    if training and len(node_sources) == 1:
        node_names = WantedNames(needed=[options.id_column, options.label_column])
    else:
        node_names = WantedNames(needed=[options.id_column], likely=[options.label_column])
    edge_names = WantedNames(needed=[options.source_column, options.target_column])

    node_tables = [_read_source(source, kind="nodes", wanted=node_names, options=options) for source in node_sources]
    node_tables = _number_columns_across(node_tables)
    edge_sources = [] if edges is None else _as_list(edges)
    edge_tables = [_read_source(source, kind="edges", wanted=edge_names, options=options) for source in edge_sources]
    return node_tables, edge_tables


def _as_list(sources: Source | Sequence[Source]) -> list[Source]:
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def _read_source(source: Source, kind: TableKind, wanted: WantedNames, options: Options) -> Table:
    table = read_table(source, kind=kind, wanted=wanted, options=options)
    # `header=False` may be meant for another table, unless the keys give positions.
    keys_give_positions = any(is_position(name) for name in wanted.needed)
    if has_unread_header(table, kind) and not keys_give_positions:
        return read_table(source, kind=kind, wanted=wanted, options=replace(options, header=True))
    return table


def _number_columns_across(tables: Sequence[Table]) -> list[Table]:
    """Returns the tables, with the columns of those without a header numbered as if they lay side by side."""
    numbered = []
    next_position = 0
    for table in tables:
        if not table.has_header:
            if next_position > 0:
                positions = enumerate(table.columns, start=next_position)
                table = replace(table, columns=[replace(column, name=str(position)) for position, column in positions])
            next_position += len(table.columns)
        numbered.append(table)
    return numbered
