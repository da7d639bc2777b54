"""Parses new tables or a new graph for a trained model, in the way in which the model's own were read."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pyarrow.compute as pc

from ...errors import DataError, DataWarning, Note
from ...wording import short_list
from .edge_times import read_edge_times
from .edges import EdgeColumns, read_weights
from .features import read_features
from .labels import read_amounts, read_labels, rows_with_label
from .layout import Layout
from .network import network_tables
from .options import Options
from .parsed import ParsedTables, with_numbers
from .problems import Problems
from .reading_log import ReadingLog
from .relations import check_key
from .roles import EdgeRoles, find_roles
from .rows import node_and_edge_rows
from .sources import read_sources
from .stored_types import in_stored_type
from .table import Column, Source, Table, find_in_any, text_array
from .times import read_times


def parse_tables(
    layout: Layout,
    class_names: Sequence[str],
    nodes: Source | Sequence[Source],
    edges: Source | Sequence[Source] | None,
    may_be_labels_alone: bool = False,
) -> ParsedTables:
    """Returns what the model reads of the tables, or refuses with all their problems.

    Args:
        layout: How the model's own tables were read.
        class_names: The model's classes.
        nodes: One or more node tables.
        edges: As many edge tables as the model had, or None.
        may_be_labels_alone: Whether a node table with labels may lack all other columns that the model reads.
    """
    options = layout.reading_options
    if not options.id_column:  # the model was trained on a graph, with the graph's own ids
        options = replace(options, id_column="id")
    node_tables, edge_tables = read_sources(nodes, edges=edges, options=options, training=False)
    if edges is not None:
        _check_number_of_edge_tables(layout, len(edge_tables))
    elif may_be_labels_alone and _are_labels_alone(node_tables, layout, options):
        layout, options = replace(layout, features=[]), replace(options, link_by=(), time_column=None)
    return _parse(layout, class_names, node_tables, edge_tables, options)


def _are_labels_alone(node_tables: Sequence[Table], layout: Layout, options: Options) -> bool:
    names = [*(feature.name for feature in layout.features), *options.link_by, options.time_column]
    has_labels = find_in_any(node_tables, options.label_column) is not None
    return has_labels and not any(find_in_any(node_tables, name) for name in names)


def parse_network(layout: Layout, class_names: Sequence[str], network: Source) -> ParsedTables:
    """Does what `parse_tables` does, for a graph file or a networkx graph."""
    node_table, edge_table, options = network_tables(network, layout.reading_options)
    _check_number_of_edge_tables(layout, 1)
    return _parse(layout, class_names, [node_table], [edge_table], options)


def _parse(
    layout: Layout,
    class_names: Sequence[str],
    node_tables: Sequence[Table],
    edge_tables: Sequence[Table],
    options: Options,
) -> ParsedTables:
    problems = Problems()
    roles = find_roles(node_tables, edge_tables, options=options, problems=problems, training=False)
    _check_features_are_there(layout, node_tables, problems)
    for number, (table, own) in enumerate(zip(edge_tables, roles.edges, strict=True)):
        _check_edge_columns_are_there(layout, number, table=table, roles=own, options=options, problems=problems)
    problems.raise_if_any()

    log = ReadingLog()
    log.notes += _notes_on_order(layout, edge_tables)
    log.notes += _notes_on_absent_times(layout, edge_tables, options)
    nodes, edge_tables = node_and_edge_rows(node_tables, edge_tables, roles=roles, notes=log.notes)
    ids = nodes[roles.ids[0]]
    keys = [nodes[name] for name in roles.keys]
    with problems.collecting():
        time = None if roles.time is None else _parse_time(nodes[roles.time], layout, options)
        for key in keys:
            check_key(key)
        edges = [
            _parse_edges(own.columns_in(table), _had_weights(layout, number), layout, options, log.notes)
            for number, (table, own) in enumerate(zip(edge_tables, roles.edges, strict=True))
        ]
    features = _parse_features(nodes, layout, options, log, problems)
    problems.raise_if_any()

    label_column = nodes.find(roles.label)
    no_labels = Column(options.label_column, text_array([""] * len(nodes)), ids.file, ids.rows)
    return ParsedTables(
        ids=ids,
        labels=_parse_labels(label_column or no_labels, layout, class_names, options, log.notes),
        time=time,
        keys=keys,
        features=features,
        edges=edges,
        has_label_column=label_column is not None,
        label_type=_label_type(ids, label_column=label_column, class_names=class_names, layout=layout),
        notes=list(dict.fromkeys(log.notes)),
    )


def _parse_time(column: Column, layout: Layout, options: Options) -> Column:
    times, written = read_times(column, options, layout.time)
    return with_numbers(column, times, are_days=written.date)


def _parse_edges(
    edges: EdgeColumns, had_weights: bool, layout: Layout, options: Options, notes: list[Note]
) -> EdgeColumns:
    for end in (edges.source, edges.target):
        end.refuse(~end.filled, "the id is empty. Give every edge both ends.")
    weight = None
    if edges.weight is not None and had_weights:
        weights = read_weights(edges.weight, options.decimal)
        weight = with_numbers(edges.weight, np.ones(len(edges.source.rows)) if weights is None else weights)
    elif edges.weight is not None:
        notes.append(DataWarning("the edges' weights are not used, because the model was trained without any."))
    time = None
    if edges.time is not None and layout.time is not None and edges.time.filled.any():
        times, written = read_edge_times(edges.time, layout.edge_time or layout.time, options)
        time = with_numbers(edges.time, times, are_days=written.date)
    return edges._replace(weight=weight, time=time)


def _parse_features(
    nodes: Table, layout: Layout, options: Options, log: ReadingLog, problems: Problems
) -> list[Column]:
    """Returns a column for each of the layout's features. Categories and texts keep their cells."""
    columns = {feature.name: nodes[feature.name] for feature in layout.features}
    features = [feature for feature in layout.features if not feature.text]
    to_read = [columns[feature.name] for feature in features]
    for feature, values in read_features(to_read, features=features, options=options, log=log, problems=problems):
        if feature.categories is None:
            columns[feature.name] = with_numbers(columns[feature.name], values, are_days=feature.date)
    return list(columns.values())


def _parse_labels(
    column: Column, layout: Layout, class_names: Sequence[str], options: Options, notes: list[Note]
) -> Column:
    """Returns the labels. One of a class that the model does not know is kept as it is, for a later training."""
    if options.is_regression:
        return with_numbers(column, read_amounts(column, options, notes, layout.label_decimal)[0])
    classes = read_labels(column, class_names=class_names, options=options, notes=notes)
    others = pc.if_else(rows_with_label(column, options), column.written, "")
    names = pc.if_else(classes >= 0, text_array(class_names).take(classes.clip(0)), others)
    return Column(column.name, names, column.file, column.rows)


def _had_weights(layout: Layout, table_number: int) -> bool:
    return layout.weighted and table_number not in layout.unweighted_tables


def _check_number_of_edge_tables(layout: Layout, given: int) -> None:
    if given == layout.edge_tables:
        return
    if not layout.edge_tables:
        raise DataError("The model links rows by dataset.link_by alone, and reads no edges. Give only the node table.")
    raise DataError(
        f"The number of edge tables was {layout.edge_tables} when the model was trained, and is now {given}. "
        "Give as many, in the same order, if need be with no rows."
    )


def _notes_on_order(layout: Layout, edge_tables: Sequence[Table]) -> list[Note]:
    """Warns if the edge tables have the names that the model's had, but in another order."""
    names = [PurePath(table.file).name for table in edge_tables]
    if names == layout.edge_files or sorted(names) != sorted(layout.edge_files):
        return []
    return [DataWarning(f"the edge tables are matched by their order, which was {short_list(layout.edge_files)}.")]


def _notes_on_absent_times(layout: Layout, edge_tables: Sequence[Table], options: Options) -> list[Note]:
    """Warns if the model's edges had times, and these have none."""
    has_edges = any(map(len, edge_tables))
    if layout.edge_time is None or not has_edges or find_in_any(edge_tables, options.edge_time_column):
        return []
    return [
        DataWarning(
            f"the edges have no column {options.edge_time_column!r}, as the model's had, so all count as known in "
            "time. Add it, or name it with dataset.edge_time_column."
        )
    ]


def _check_edge_columns_are_there(
    layout: Layout, number: int, table: Table, roles: EdgeRoles, options: Options, problems: Problems
) -> None:
    if _had_weights(layout, number) and not roles.weight and len(table):
        problems.add(
            f"{table.file} has no column {options.weight_column!r}, and the model was trained with weights. "
            "Add them, on the same scale, or name their column with dataset.weight_column."
        )
    had_types = any(kind.table == number and kind.value is not None for kind in layout.edge_kinds)
    if had_types and not roles.kind:
        problems.add(
            f"{table.file} has no column {options.type_column!r}, and the model's edge table number {number + 1} had "
            "types. Add them, and give the edge tables in the order that they had."
        )


def _label_type(
    id_column: Column, label_column: Column | None, class_names: Sequence[str], layout: Layout
) -> str | None:
    """Returns the type of this table's labels if the model's classes fit it, and else that of the model's own."""
    if label_column is not None and label_column.filled.any():
        classes_fit = in_stored_type(class_names, label_column.stored_type) is not None
        return label_column.stored_type if classes_fit else layout.label_type
    # True and False are how a text file writes booleans, and a table that has types would hold them as such.
    table_has_types = id_column.separator is None
    if layout.labels_from_text_file and table_has_types and in_stored_type(class_names, "bool") is not None:
        return "bool"
    return layout.label_type


def _check_features_are_there(layout: Layout, node_tables: Sequence[Table], problems: Problems) -> None:
    absent = [feature.name for feature in layout.features if find_in_any(node_tables, feature.name) is None]
    if absent:
        files = " + ".join(table.file for table in node_tables)
        problems.add(
            f"{files} lacks columns that the model reads: {short_list(absent)}. Add them with the rows' values. "
            "An empty cell counts as unknown, even if the model remembers a value."
        )
