"""Users' tables and graph files → a dataset. docs/your-data.md states what each form means."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import torch

from ..plan.records import Layout
from ..plan.values import Count, Flag, Name, Names, Texts
from ..tables.advice import short_list
from ..tables.column_guesses import notes_on_unused_weights
from ..tables.edges import link_nodes, read_weights
from ..tables.features import feature_matrix, find_features, read_features
from ..tables.header import WantedNames
from ..tables.header_checks import has_unread_header, warn_of_odd_first_row
from ..tables.join import join_node_tables
from ..tables.labels import find_classes, read_labels
from ..tables.network import network_tables
from ..tables.options import Options
from ..tables.problems import Problems, read_or_refuse_with_guesses
from ..tables.read import read_table
from ..tables.reading_log import ReadingLog
from ..tables.roles import Roles, find_roles, number_columns_across
from ..tables.splits import find_masks, from_mask_columns, from_split_column, notes_on_unused_splits
from ..tables.stray_rows import without_stray_edges, without_stray_nodes
from ..tables.table import Column, Source, Table, is_position
from .dataset import Dataset


def read_files(
    nodes: Names,
    edges: Name,
    id_column: Name = "id",
    label_column: Name = "label",
    split_column: Name | None = "split",
    source_column: Name = "source",
    target_column: Name = "target",
    weight_column: Name | None = "weight",
    ignore: Texts = (),
    categorical: Texts = (),
    max_categories: Count = 100,
    missing_values: Texts = ("NA", "NaN"),
    separator: Name | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8-sig",
    header: Flag | None = None,
    exact_labels: Flag = False,
    day_first: Flag | None = None,
    nodes_sheet: Name | None = None,
    edges_sheet: Name | None = None,
) -> Dataset:
    given = _options(locals())

    def read(options: Options) -> Dataset:
        return _dataset(*_read_tables(nodes, edges, options, training=True), options, options)

    return read_or_refuse_with_guesses(read, given)


def read_graph(
    path: Name,
    id_column: Name | None = None,
    label_column: Name = "label",
    split_column: Name | None = "split",
    weight_column: Name | None = "weight",
    ignore: Texts = (),
    categorical: Texts = (),
    max_categories: Count = 100,
    missing_values: Texts = ("NA", "NaN"),
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8-sig",
    exact_labels: Flag = False,
    day_first: Flag | None = None,
) -> Dataset:
    """path: a GraphML, GML or GEXF file; or, from Python, a networkx graph. Attributes take the place of columns."""
    given = _options(locals() | {"id_column": id_column or ""})
    nodes, edges, options = network_tables(path, given)
    return _dataset([nodes], edges, options, given)


def read_like(
    layout: Layout, class_names: Sequence[str], nodes: Source | Sequence[Source], edges: Source | None
) -> Dataset:
    """Tables for a trained model, or with no `edges` a graph. Without a label column, `label_rows` is None."""
    options, log, problems = _options(layout.options), ReadingLog(), Problems()
    if edges is None:
        table, edge_table, options = network_tables(nodes, options)
        tables = [table]
    else:
        options = replace(options, id_column=options.id_column or "id")
        tables, edge_table = _read_tables(nodes, edges, options, training=False)
    roles = find_roles(tables, edge_table, options, problems, training=False)
    if absent := [one.name for one in layout.features if not any(table.find(one.name) for table in tables)]:
        files = " + ".join(table.file for table in tables)
        problems.add(f"{files} lacks columns that the model reads: {short_list(absent)}. Add them, if need be empty.")
    if layout.weighted and not roles.weight:
        problems.add(
            f"{edge_table.file} has no column {options.weight_column!r}, and the model was trained with weights. "
            "Add them, on the same scale, or name their column with dataset.weight_column."
        )
    problems.raise_if_any()
    table, edge_table = _rows(tables, edge_table, roles, log.notes)
    if roles.weight and not layout.weighted:
        log.notes.append("The edges' weights are not used: the model was trained without any.")
    with problems.collecting():
        weights = read_weights(edge_table.find(roles.weight) if layout.weighted else None, options.decimal)
        ids, *links = link_nodes(table[roles.ids[0]], [edge_table[end] for end in roles.ends], weights, log.notes)
    blocks = read_features([table[one.name] for one in layout.features], layout.features, options, log, problems)
    problems.raise_if_any()
    label = table.find(roles.label)
    y = _padded(read_labels(label, class_names, options, log.notes) if label else np.empty(0, int), len(ids))
    x, rows = feature_matrix(blocks, len(ids), table.file), label.rows.tolist() if label else None
    dataset = Dataset(x, links[0], links[1], y, class_names, ids=ids, label_rows=rows, notes=log.notes)
    return replace(dataset, stored_as_numbers=_numeric(table[roles.ids[0]], label))


def _numeric(ids: Column, label: Column | None) -> list[str]:
    return [name for name, column in (("id", ids), ("predicted", label)) if column and not column.is_text]


def _options(given: Mapping[str, Any]) -> Options:
    """What is not given has its default."""
    keys = inspect.signature(read_files).parameters
    return Options(**{one.name: given.get(one.name, keys[one.name].default) for one in fields(Options)})


def _read_tables(
    nodes: Source | Sequence[Source], edges: Source, options: Options, training: bool
) -> tuple[list[Table], Table]:
    sources = list(nodes) if isinstance(nodes, list | tuple) else [nodes]
    names = [options.id_column, options.label_column]
    wanted = WantedNames(names) if training and len(sources) == 1 else WantedNames(names[:1], names[1:])
    tables = number_columns_across([_read_table(source, "nodes", wanted, options) for source in sources])
    return tables, _read_table(edges, "edges", WantedNames([options.source_column, options.target_column]), options)


def _read_table(source: Source, part: Literal["nodes", "edges"], wanted: WantedNames, options: Options) -> Table:
    """`header=False` may be meant for another table, unless the keys give positions."""
    table = read_table(source, part, wanted, options)
    if has_unread_header(table, part) and not any(map(is_position, wanted.needed)):
        return read_table(source, part, wanted, replace(options, header=True))
    return table


def _rows(tables: Sequence[Table], edges: Table, roles: Roles, notes: list[str]) -> tuple[Table, Table]:
    """A row for each listed node, and one for each edge."""
    notes += [note for table in (*tables, edges) for note in table.notes]
    ends = pa.concat_arrays([edges[end].cells for end in roles.ends])
    tables = [
        without_stray_nodes(table, name, roles.label, ends, notes)
        for table, name in zip(tables, roles.ids, strict=True)
    ]
    nodes = join_node_tables(tables, roles.ids, notes)
    edges = without_stray_edges(edges, roles.ends, nodes[roles.ids[0]].cells, notes)
    for table in tables:
        warn_of_odd_first_row(table, ends, notes)
    warn_of_odd_first_row(edges, nodes[roles.ids[0]].cells, notes)
    return nodes, edges


def _dataset(tables: Sequence[Table], edges: Table, options: Options, given: Options) -> Dataset:
    """given: the options to keep for later tables."""
    log, problems = ReadingLog(), Problems()
    roles = find_roles(tables, edges, options, problems, training=True)
    if problems.guesses or len(roles.ids) < len(tables) or len(set(roles.ends)) < 2:
        problems.raise_if_any()
    with problems.collecting():
        table, edges = _rows(tables, edges, roles, log.notes)
        return _read_columns(table, edges, roles, options, given, log, problems)
    raise problems.refusal()


def _read_columns(
    table: Table, edges: Table, roles: Roles, options: Options, given: Options, log: ReadingLog, problems: Problems
) -> Dataset:
    id_column, label, split = table[roles.ids[0]], table.find(roles.label), table.find(roles.split)
    ends, weight = [edges[end] for end in roles.ends], edges.find(roles.weight)
    with problems.collecting():
        weights = read_weights(weight, options.decimal)
        ids, *links = link_nodes(id_column, ends, weights, log.notes)
    unused = [column for column in edges.columns if column not in (*ends, weight)]
    if weight is None and options.weight_column:
        log.notes += notes_on_unused_weights(unused)

    ignored = [column for column in map(table.find, roles.ignored) if column]
    columns = [column for column in table.columns if column not in (id_column, label, split, *ignored)]
    masks = find_masks([one for one in columns if one.name not in roles.categorical]) if options.split_column else {}
    mask_columns = [column for group in masks.values() for column in group]
    for meaning, column in (("id", id_column), ("label", label), ("split", split)):
        log.read_as(meaning, column)
    features = [column for column in columns if column not in mask_columns]
    blocks = find_features(features, roles.categorical, options, log, problems)
    log.sum_up_features()
    if label is None:
        raise problems.refusal()
    with problems.collecting():
        class_names, labels = find_classes(label, options, log.notes)
        y = _padded(labels, len(table) if problems.lines else len(ids))
        if splits := from_split_column(split, y) if split else []:
            log.left_out("masks beside a split column", mask_columns, "For the masks, add it to dataset.ignore.")
        else:
            splits = from_mask_columns(masks, y, log.notes)
            log.read_as("masks of the split" if splits else "left out (a mask alone)", *mask_columns)
    problems.raise_if_any()
    if not splits and options.split_column:
        log.notes += notes_on_unused_splits([column for column in features if column.name not in roles.categorical])
    log.left_out("dataset.ignore", ignored)
    log.read_as("edges' ends", *ends)
    log.read_as("edges' weight", weight)
    log.read_as("edges' unused columns", *unused)
    # Counted from the end, a position would name another column in a table without labels.
    kept = given if table.has_header else replace(given, label_column=label.name)
    return Dataset(
        feature_matrix(blocks, len(ids), table.file),
        links[0],
        links[1],
        y,
        class_names,
        splits,
        ids=ids,
        label_source=label.place,
        label_rows=label.rows.tolist(),
        notes=log.notes,
        stored_as_numbers=_numeric(id_column, label),
        layout=Layout(asdict(kept), [block.feature for block in blocks], weights is not None, dict(log.columns)),
    )


def _padded(labels: np.ndarray, nodes: int) -> torch.Tensor:
    y = torch.full((nodes,), -1)
    y[: len(labels)] = torch.from_numpy(labels)
    return y
