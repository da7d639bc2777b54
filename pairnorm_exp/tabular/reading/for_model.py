"""Reads new tables or a new graph for a trained model, in the way in which the model's own were read."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import PurePath

import numpy as np
import torch

from ...data.context import Context
from ...data.load import is_network
from ...errors import DataError, DataWarning, Note
from ...wording import short_list
from .dataset import NO_EDGES_YET, TableDataset, Unlinked
from .drift import notes_on_emptier_columns, notes_on_unseen_words
from .edge_times import without_later_edges
from .edges import EdgeColumns
from .features import feature_matrix, read_features
from .labels import labels_of_all_nodes, read_amounts, read_labels
from .layout import Layout
from .links import link_nodes, read_nodes_and_edges
from .network import is_graph_file, network_tables
from .options import Options
from .problems import Problems
from .reading_log import ReadingLog
from .roles import EdgeRoles, find_roles
from .rows import node_and_edge_rows
from .sources import read_sources
from .stored_types import in_stored_type
from .table import Column, Source, Table, find_in_any
from .text import Vocabulary, read_texts
from .times import read_times


def read_for_model(
    layout: Layout,
    class_names: Sequence[str],
    nodes: Source | Sequence[Source],
    edges: Source | Sequence[Source] | None,
    vocabularies: Sequence[Vocabulary],
) -> Unlinked:
    """Returns a graph that has the model's features, relations and classes, or refuses with all problems of the tables.

    `files.read_new_tables` explains the arguments.
    """
    defaults = asdict(Options())  # the layouts of earlier releases have fewer keys
    options = Options(**{key: layout.options.get(key, default) for key, default in defaults.items()})
    if edges is None and (is_network(nodes) or is_graph_file(nodes) or layout.edge_tables):
        node_table, edge_table, options = network_tables(nodes, options)
        node_tables, edge_tables = [node_table], [edge_table]
    else:
        if not options.id_column:  # the model was trained on a graph, with the graph's own ids
            options = replace(options, id_column="id")
        node_tables, edge_tables = read_sources(nodes, edges=edges, options=options, training=False)
    _check_number_of_edge_tables(layout, len(edge_tables))

    problems = Problems()
    roles = find_roles(node_tables, edge_tables, options=options, problems=problems, training=False)
    _check_features_are_there(layout, node_tables, problems)
    for number, (table, own) in enumerate(zip(edge_tables, roles.edges, strict=True)):
        _check_edge_columns_are_there(layout, number, table=table, roles=own, options=options, problems=problems)
    problems.raise_if_any()

    log = ReadingLog()
    log.notes += _notes_on_order(layout, edge_tables)
    log.notes += _notes_on_absent_times(layout, edge_tables, options)
    node_table, edge_tables = node_and_edge_rows(node_tables, edge_tables, roles=roles, notes=log.notes)
    id_column = node_table[roles.ids[0]]
    edge_columns = [own.columns_in(table) for table, own in zip(edge_tables, roles.edges, strict=True)]
    with problems.collecting():
        times = None if roles.time is None else read_times(node_table[roles.time], options, layout.time)[0]
        edge_columns = _without_unused_weights(edge_columns, layout, log.notes)
        ids, edge_lists = read_nodes_and_edges(id_column, edge_columns, times, options, log.notes)
        if times is not None and layout.time is not None:
            edge_lists, _ = without_later_edges(edge_lists, times, layout.edge_time or layout.time, options, log.notes)
        keys = [node_table[name] for name in roles.keys]
        links = link_nodes(len(ids), edge_lists, layout.edge_kinds, keys, times, options, log.notes)
    features = [feature for feature in layout.features if not feature.text]
    feature_columns = [node_table[feature.name] for feature in features]
    blocks = read_features(feature_columns, features=features, options=options, log=log, problems=problems)
    problems.raise_if_any()
    text_features = [feature for feature in layout.features if feature.text]
    text_columns = [node_table[feature.name] for feature in text_features]
    texts = read_texts(text_columns, vocabularies, len(ids), options)
    blocks += [block._replace(feature=feature) for block, feature in zip(texts.blocks, text_features, strict=True)]
    log.notes += notes_on_emptier_columns(blocks)
    log.notes += notes_on_unseen_words(texts.blocks)

    label_column = node_table.find(roles.label)
    labels = labels_of_all_nodes(_row_labels(label_column, layout, class_names, options, log.notes), len(ids))
    dataset = TableDataset(
        ids=ids,
        features=torch.from_numpy(feature_matrix(blocks, len(ids), node_table.file)),
        edge_index=NO_EDGES_YET,
        edge_weight=NO_EDGES_YET,
        context=Context(links.relations, times=times, words=texts.words, word_components=texts.components),
        y=torch.from_numpy((labels - layout.label_offset).astype(np.float32) if options.is_regression else labels),
        label_offset=layout.label_offset,
        class_names=class_names,
        label_rows=None if label_column is None else label_column.rows.tolist(),
        notes=log.notes,
        id_type=id_column.stored_type,
        label_type=_label_type(id_column, label_column=label_column, class_names=class_names, layout=layout),
    )
    return Unlinked(dataset, links.plain_edges)


def _row_labels(
    column: Column | None, layout: Layout, class_names: Sequence[str], options: Options, notes: list[Note]
) -> np.ndarray:
    if column is None:
        return np.empty(0, float if options.is_regression else int)
    if options.is_regression:
        return read_amounts(column, options, notes, layout.label_decimal)[0]
    return read_labels(column, class_names=class_names, options=options, notes=notes)


def _had_weights(layout: Layout, table_number: int) -> bool:
    return layout.weighted and table_number not in layout.unweighted_tables


def _without_unused_weights(tables: Sequence[EdgeColumns], layout: Layout, notes: list[Note]) -> list[EdgeColumns]:
    used = [
        table if _had_weights(layout, number) else table._replace(weight=None) for number, table in enumerate(tables)
    ]
    if used != list(tables):
        notes.append("The edges' weights are not used: the model was trained without any.")
    return used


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
        problems.add(f"{files} lacks columns that the model reads: {short_list(absent)}. Add them, if need be empty.")
