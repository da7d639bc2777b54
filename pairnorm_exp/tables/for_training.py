"""Reads tables or a graph to train on: it decides what each column is, and records that for later tables."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from ..plan.records import Layout
from .column_guesses import notes_on_unused_weights
from .edges import link_nodes, read_weights
from .features import feature_matrix, find_features
from .labels import find_classes
from .masks import SplitNodes
from .network import network_tables
from .options import Options
from .problems import Problems, read_or_refuse_with_guesses
from .reading_log import ReadingLog
from .roles import Roles, find_roles
from .rows import node_and_edge_rows
from .sources import read_sources
from .splits import MaskColumns, columns_of, find_masks, from_mask_columns, from_split_column, notes_on_unused_splits
from .table import Column, Source, Table
from .table_graph import TableGraph, labels_of_all_nodes


def read_training_tables(nodes: Source | Sequence[Source], edges: Source, options: Options) -> TableGraph:
    """Returns the graph that one or more node tables and an edge table describe, or refuses with all their problems."""

    def read(tried_options: Options) -> TableGraph:
        node_tables, edge_table = read_sources(nodes, edges=edges, options=tried_options, training=True)
        return _TrainingReader(options=tried_options, users_options=tried_options).read(node_tables, edge_table)

    return read_or_refuse_with_guesses(read, options)


def read_training_network(source: Any, options: Options) -> TableGraph:
    """Returns the graph in a graph file or a networkx graph, whose attributes take the place of columns."""
    nodes, edges, table_options = network_tables(source, options)
    return _TrainingReader(options=table_options, users_options=options).read([nodes], edges)


@dataclass(frozen=True)
class _SortedColumns:
    """Holds every column of the node table and the edge table, by what it is for."""

    ids: Column
    label: Column | None
    split: Column | None
    masks: MaskColumns
    ignored: list[Column]
    features: list[Column]
    ends: list[Column]
    weight: Column | None
    unused_of_edges: list[Column]


def _sort_columns(nodes: Table, edges: Table, roles: Roles, options: Options) -> _SortedColumns:
    ids = nodes[roles.ids[0]]
    label = nodes.find(roles.label)
    split = nodes.find(roles.split)
    found_ignored = [nodes.find(name) for name in roles.ignored]
    ignored = [column for column in found_ignored if column is not None]
    without_role = [column for column in nodes.columns if column not in (ids, label, split, *ignored)]

    masks: MaskColumns = {}
    if options.split_column:
        masks = find_masks([column for column in without_role if column.name not in roles.declared])
    mask_columns = columns_of(masks)

    ends = [edges[name] for name in roles.ends]
    weight = edges.find(roles.weight)
    return _SortedColumns(
        ids=ids,
        label=label,
        split=split,
        masks=masks,
        ignored=ignored,
        features=[column for column in without_role if column not in mask_columns],
        ends=ends,
        weight=weight,
        unused_of_edges=[column for column in edges.columns if column not in (*ends, weight)],
    )


@dataclass
class _TrainingReader:
    """Makes one attempt to read the tables. It goes on after a problem as far as it can, to find the others too."""

    options: Options  # those that name the columns of these tables
    users_options: Options  # those that are kept for later tables. For a graph, the two differ
    log: ReadingLog = field(default_factory=ReadingLog)
    problems: Problems = field(default_factory=Problems)

    def read(self, node_tables: Sequence[Table], edges: Table) -> TableGraph:
        roles = find_roles(node_tables, edges=edges, options=self.options, problems=self.problems, training=True)
        has_ids_and_ends = len(roles.ids) == len(node_tables) and len(set(roles.ends)) == 2
        if self.problems.guesses or not has_ids_and_ends:
            self.problems.raise_if_any()
        with self.problems.collecting():
            nodes, edges = node_and_edge_rows(node_tables, edges=edges, roles=roles, notes=self.log.notes)
            return self._read_columns(nodes, edges, roles)
        raise self.problems.refusal()

    def _read_columns(self, nodes: Table, edges: Table, roles: Roles) -> TableGraph:
        options = self.options
        log = self.log
        problems = self.problems
        columns = _sort_columns(nodes, edges=edges, roles=roles, options=options)

        node_count = len(nodes)  # if the edges cannot be read, the listed nodes do to check the other columns
        with problems.collecting():
            weights = read_weights(columns.weight, options.decimal)
            graph = link_nodes(columns.ids, ends=columns.ends, weights=weights, notes=log.notes)
            node_count = len(graph.ids)
        if columns.weight is None and options.weight_column:
            log.notes += notes_on_unused_weights(columns.unused_of_edges)

        log.read_as("id", columns.ids)
        log.read_as("label", columns.label)
        log.read_as("split", columns.split)
        blocks = find_features(columns.features, declared=roles.declared, options=options, log=log, problems=problems)
        log.sum_up_features()

        if columns.label is None:  # `find_roles` has added the problem
            raise problems.refusal()
        with problems.collecting():
            class_names, row_labels = find_classes(columns.label, options, log.notes)
            labels = labels_of_all_nodes(row_labels, node_count)
            splits = self._read_splits(columns, labels)
        problems.raise_if_any()

        if not splits and options.split_column:
            undeclared = [column for column in columns.features if column.name not in roles.declared]
            log.notes += notes_on_unused_splits(undeclared)
        log.left_out("dataset.ignore", columns.ignored)
        log.read_as("edges' ends", *columns.ends)
        log.read_as("edges' weight", columns.weight)
        log.read_as("edges' unused columns", *columns.unused_of_edges)

        layout = Layout(
            options=asdict(self._options_for_later_tables(nodes, columns.label)),
            features=[block.feature for block in blocks],
            weighted=weights is not None,
            columns=dict(log.columns),
            labels_from_text_file=columns.label.separator is not None,
            label_type=columns.label.stored_type,
        )
        return TableGraph(
            ids=graph.ids,
            features=feature_matrix(blocks, node_count, nodes.file),
            edge_index=graph.edge_index,
            edge_weight=graph.edge_weight,
            labels=labels,
            class_names=class_names,
            label_rows=columns.label.rows.tolist(),
            notes=log.notes,
            id_type=columns.ids.stored_type,
            label_type=columns.label.stored_type,
            splits=splits,
            label_source=columns.label.place,
            layout=layout,
        )

    def _read_splits(self, columns: _SortedColumns, labels: np.ndarray) -> list[SplitNodes]:
        """Returns the split column's split, or else the masks' splits, or else none."""
        mask_columns = columns_of(columns.masks)
        if columns.split is not None:
            splits = from_split_column(columns.split, labels)
            if splits:
                advice = "For the masks, add it to dataset.ignore."
                self.log.left_out("masks beside a split column", mask_columns, advice)
                return splits
        splits = from_mask_columns(columns.masks, labels, self.log.notes)
        meaning = "masks of the split" if splits else "left out (a mask alone)"
        self.log.read_as(meaning, *mask_columns)
        return splits

    def _options_for_later_tables(self, nodes: Table, label: Column) -> Options:
        if nodes.has_header:
            return self.users_options
        # Counted from the end, the label's position would name another column in a table without labels.
        return replace(self.users_options, label_column=label.name)
