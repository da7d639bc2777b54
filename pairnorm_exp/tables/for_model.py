"""Reads new tables or a new graph for a trained model, in the way in which the model's own were read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..plan.records import Layout
from .advice import short_list
from .drift import notes_on_emptier_columns
from .edges import link_nodes, read_weights
from .features import feature_matrix, read_features
from .labels import read_labels
from .network import network_tables
from .options import Options
from .problems import Problems
from .reading_log import ReadingLog
from .roles import find_roles
from .rows import node_and_edge_rows
from .sources import read_sources
from .stored_types import in_stored_type
from .table import Column, Source, Table, find_in_any
from .table_graph import TableGraph, labels_of_all_nodes


def read_for_model(
    layout: Layout,
    class_names: Sequence[str],
    nodes: Source | Sequence[Source],
    edges: Source | None,
    options: Options,
) -> TableGraph:
    """Returns a graph that has the model's features and classes, or refuses with all problems of the tables.

    Args:
        layout: How the model's own tables were read.
        class_names: The model's classes.
        nodes: One or more node tables. Without `edges`, it is a graph file or a networkx graph.
        edges: The edge table, or None.
        options: The layout's options, with the defaults for those that it lacks.
    """
    if edges is None:
        node_table, edge_table, options = network_tables(nodes, options)
        node_tables = [node_table]
    else:
        if not options.id_column:  # the model was trained on a graph, with the graph's own ids
            options = replace(options, id_column="id")
        node_tables, edge_table = read_sources(nodes, edges=edges, options=options, training=False)

    problems = Problems()
    roles = find_roles(node_tables, edges=edge_table, options=options, problems=problems, training=False)
    _check_features_are_there(layout, node_tables, problems)
    if layout.weighted and not roles.weight and len(edge_table):
        problems.add(
            f"{edge_table.file} has no column {options.weight_column!r}, and the model was trained with weights. "
            "Add them, on the same scale, or name their column with dataset.weight_column."
        )
    problems.raise_if_any()

    log = ReadingLog()
    node_table, edge_table = node_and_edge_rows(node_tables, edges=edge_table, roles=roles, notes=log.notes)
    id_column = node_table[roles.ids[0]]
    weight_column = edge_table.find(roles.weight) if layout.weighted else None
    if roles.weight and not layout.weighted:
        log.notes.append("The edges' weights are not used: the model was trained without any.")
    with problems.collecting():
        weights = read_weights(weight_column, options.decimal)
        ends = [edge_table[name] for name in roles.ends]
        graph = link_nodes(id_column, ends=ends, weights=weights, notes=log.notes)
    feature_columns = [node_table[feature.name] for feature in layout.features]
    blocks = read_features(feature_columns, features=layout.features, options=options, log=log, problems=problems)
    problems.raise_if_any()
    log.notes += notes_on_emptier_columns(blocks)

    label_column = node_table.find(roles.label)
    row_labels = np.empty(0, int)
    if label_column is not None:
        row_labels = read_labels(label_column, class_names=class_names, options=options, notes=log.notes)
    return TableGraph(
        ids=graph.ids,
        features=feature_matrix(blocks, len(graph.ids), node_table.file),
        edge_index=graph.edge_index,
        edge_weight=graph.edge_weight,
        labels=labels_of_all_nodes(row_labels, len(graph.ids)),
        class_names=class_names,
        label_rows=None if label_column is None else label_column.rows.tolist(),
        notes=log.notes,
        id_type=id_column.stored_type,
        label_type=_label_type(id_column, label_column=label_column, class_names=class_names, layout=layout),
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
        problems.add(f"{files} lacks columns that the model reads: {short_list(absent)}. Add them, if need be empty.")
