"""Reads tables or a graph to train on: it decides what each column is, and records that for later tables."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pyarrow
import torch

from ...data.context import Context
from ...data.dataset import Split
from ...data.masks import SplitNodes
from ...data.offsets import find_offset, note_on_offsets
from ...data.time_split import last_times_of_parts
from ...errors import Note
from .column_guesses import notes_on_unused_times, notes_on_unused_weights
from .dataset import NO_EDGES_YET, TableDataset, Unlinked
from .edge_times import without_later_edges
from .edges import EdgeColumns, EdgeList
from .features import feature_matrix, find_features
from .labels import find_classes, labels_of_all_nodes, read_amounts
from .layout import Feature, Layout
from .likely_keys import advice_on_keys, looks_like_key
from .links import are_plain_edges, link_nodes, notes_on_direction, read_nodes_and_edges
from .network import network_tables
from .options import Options
from .problems import Problems, read_or_refuse_with_guesses
from .reading_log import ReadingLog
from .relations import find_edge_kinds
from .roles import Roles, find_roles
from .rows import node_and_edge_rows
from .sources import read_sources
from .splits import MaskColumns, columns_of, find_masks, from_mask_columns, from_split_column, notes_on_unused_splits
from .table import Column, Source, Table, is_in, is_position, text_array
from .text import fit_vocabulary, read_texts
from .times import advice_on_time_column, is_no_later_than, read_times

_USUAL_FRACTIONS = (0.6, 0.2)  # the default of dataset.fractions for tables


def read_training_tables(
    nodes: Source | Sequence[Source],
    edges: Source | Sequence[Source] | None,
    options: Options,
    seen_ids: pyarrow.Array | None = None,
) -> Unlinked:
    """Returns the graph that the node tables and the edge tables describe, or refuses with all their problems.

    Args:
        seen_ids: The nodes that the columns are fitted to. By default, they are those that the default split shows.
    """

    def read(tried_options: Options) -> Unlinked:
        node_tables, edge_tables = read_sources(nodes, edges=edges, options=tried_options, training=True)
        reader = _TrainingReader(options=tried_options, users_options=tried_options, seen_ids=seen_ids)
        return reader.read(node_tables, edge_tables)

    return read_or_refuse_with_guesses(read, _with_edge_time_column(options))


def read_training_network(source: Any, options: Options, seen_ids: pyarrow.Array | None = None) -> Unlinked:
    """Returns the graph in a graph file or a networkx graph, whose attributes take the place of columns."""
    options = _with_edge_time_column(options)
    nodes, edges, table_options = network_tables(source, options)
    return _TrainingReader(options=table_options, users_options=options, seen_ids=seen_ids).read([nodes], [edges])


def _with_edge_time_column(options: Options) -> Options:
    """Returns the options in which the edges' time has the name of the rows', unless it has one of its own.

    A position names no column of another table. A model keeps these options, so one that was trained before edges had
    times reads none.
    """
    if options.edge_time_column or not options.time_column or is_position(options.time_column):
        return options
    return replace(options, edge_time_column=options.time_column)


@dataclass(frozen=True)
class _SortedColumns:
    """Holds every column of the node table and the edge tables, by what it is for."""

    ids: Column
    label: Column | None
    split: Column | None
    masks: MaskColumns
    ignored: list[Column]
    keys: list[Column]
    time: Column | None
    texts: list[Column]
    features: list[Column]  # without the texts
    undeclared: list[Column]  # those of the features whose kind the user has not stated
    edges: list[EdgeColumns]
    unused_of_edges: list[Column]


def _sort_columns(nodes: Table, edge_tables: Sequence[Table], roles: Roles, options: Options) -> _SortedColumns:
    ids = nodes[roles.ids[0]]
    label = nodes.find(roles.label)
    split = nodes.find(roles.split)
    time = nodes.find(roles.time)
    keys = [nodes[name] for name in roles.keys]
    only_keys = [column for column in keys if column.name not in roles.declared]
    found_ignored = [nodes.find(name) for name in roles.ignored]
    ignored = [column for column in found_ignored if column is not None and column not in (time, *keys)]
    with_role = (ids, label, split, time, *only_keys, *found_ignored)
    without_role = [column for column in nodes.columns if column not in with_role]

    masks: MaskColumns = {}
    if options.split_column:
        masks = find_masks([column for column in without_role if column.name not in roles.declared])
    texts = [column for column in without_role if roles.declared.get(column.name) == "text"]
    no_features = [*columns_of(masks), *texts]
    features = [column for column in without_role if column not in no_features]

    edges = [own.columns_in(table) for table, own in zip(edge_tables, roles.edges, strict=True)]
    used_of_edges = [column for columns in edges for column in columns.present]
    return _SortedColumns(
        ids=ids,
        label=label,
        split=split,
        masks=masks,
        ignored=ignored,
        keys=keys,
        time=time,
        texts=texts,
        features=features,
        undeclared=[column for column in features if column.name not in roles.declared],
        edges=edges,
        unused_of_edges=[column for table in edge_tables for column in table.columns if column not in used_of_edges],
    )


class _NodesAndEdges(NamedTuple):
    """Holds every node's id and time, and each table's edges that were known in time."""

    ids: list[str]
    times: np.ndarray | None
    edge_lists: list[EdgeList]
    # These two say how the times were written.
    time_feature: Feature | None
    edge_time_feature: Feature | None


class _Labels(NamedTuple):
    """Holds every node's label, with any splits that the table gives."""

    values: np.ndarray
    is_labelled: np.ndarray
    class_names: list[str]
    decimal_mark: str | None
    offset: float
    splits: list[SplitNodes]
    notes: list[Note]  # the user gets them after those on the features


@dataclass
class _TrainingReader:
    """Makes one attempt to read the tables. It goes on after a problem as far as it can, to find the others too."""

    options: Options  # those that name the columns of these tables
    users_options: Options  # those that are kept for later tables. For a graph, the two differ
    seen_ids: pyarrow.Array | None
    log: ReadingLog = field(default_factory=ReadingLog)
    problems: Problems = field(default_factory=Problems)

    def read(self, node_tables: Sequence[Table], edge_tables: Sequence[Table]) -> Unlinked:
        roles = find_roles(node_tables, edge_tables, options=self.options, problems=self.problems, training=True)
        has_ids_and_ends = len(roles.ids) == len(node_tables) and all(own.has_both_ends for own in roles.edges)
        if self.problems.guesses or not has_ids_and_ends:
            self.problems.raise_if_any()
        with self.problems.collecting():
            nodes, edge_tables = node_and_edge_rows(node_tables, edge_tables, roles=roles, notes=self.log.notes)
            return self._read_columns(nodes, edge_tables, roles)
        raise self.problems.refusal()

    def _read_columns(self, nodes: Table, edge_tables: Sequence[Table], roles: Roles) -> Unlinked:
        options = self.options
        log = self.log
        problems = self.problems
        columns = _sort_columns(nodes, edge_tables, roles=roles, options=options)
        likely_keys = [column.name for column in columns.undeclared if looks_like_key(column, options)]
        if not edge_tables and not options.link_by:
            self._refuse_without_links(likely_keys)

        log.read_as("id", columns.ids)
        log.read_as("label", columns.label)
        log.read_as("split", columns.split)
        log.read_as("time", columns.time)
        log.read_as("links between rows", *columns.keys)

        graph = self._read_nodes_and_edges(columns)
        node_count = len(graph.ids) if graph else len(nodes)  # the listed nodes do to check the other columns
        labels = self._read_labels(columns, node_count)
        is_seen = self._seen_nodes(graph, labels) if graph and labels else np.ones(node_count, bool)
        row_is_seen = is_seen[: len(nodes)]
        if graph:
            with problems.collecting():
                is_plain = are_plain_edges(graph.edge_lists, options)
                kinds = [] if is_plain else find_edge_kinds(graph.edge_lists, is_seen, options, log.notes)
                links = link_nodes(node_count, graph.edge_lists, kinds, columns.keys, graph.times, options, log.notes)
                if not any(table.is_undirected for table in edge_tables):
                    log.notes += notes_on_direction(graph.edge_lists, node_count, len(nodes), options)
        if columns.time is not None and all(edges.time is None for edges in columns.edges):
            log.notes += notes_on_unused_times(columns.unused_of_edges)
        if options.weight_column and all(edges.weight is None for edges in columns.edges):
            log.notes += notes_on_unused_weights(columns.unused_of_edges)

        pyarrow.default_memory_pool().release_unused()  # what matching the ids has taken
        blocks = find_features(columns.features, roles.declared, row_is_seen, options, log, problems)
        problems.raise_if_any()
        assert graph and labels and columns.label
        log.notes += labels.notes

        vocabularies = [fit_vocabulary(column, options, row_is_seen) for column in columns.texts]
        texts = read_texts(columns.texts, vocabularies, node_count, options)
        for block in texts.blocks:
            log.add_feature(block.feature)
        log.sum_up_features()
        blocks += texts.blocks
        self._log_remaining_columns(columns, has_splits=bool(labels.splits))

        suggestions = [advice_on_keys(likely_keys, options)] if likely_keys else []
        if columns.time is None:
            dates = {block.feature.name: block.values for block in blocks if block.feature.date}
            suggestions += advice_on_time_column(dates, labels.is_labelled[: len(nodes)])
        unweighted_tables = [number for number, edges in enumerate(graph.edge_lists) if edges.weights is None]
        layout = Layout(
            options=asdict(self._options_for_later_tables(nodes, columns.label)),
            features=[block.feature for block in blocks],
            weighted=len(unweighted_tables) < len(edge_tables),
            columns=dict(log.columns),
            labels_from_text_file=columns.label.separator is not None,
            label_type=columns.label.stored_type,
            edge_tables=len(edge_tables),
            edge_files=[PurePath(table.file).name for table in edge_tables] if len(edge_tables) > 1 else [],
            unweighted_tables=unweighted_tables,
            edge_kinds=kinds,
            time=graph.time_feature,
            edge_time=graph.edge_time_feature,
            label_decimal=labels.decimal_mark,
            label_offset=labels.offset,
            suggestions=suggestions,
        )
        dataset = TableDataset(
            ids=graph.ids,
            features=torch.from_numpy(feature_matrix(blocks, node_count, nodes.file)),
            edge_index=NO_EDGES_YET,
            edge_weight=NO_EDGES_YET,
            context=Context(links.relations, times=graph.times, words=texts.words, word_components=texts.components),
            y=torch.from_numpy(labels.values),
            class_names=labels.class_names,
            label_rows=columns.label.rows.tolist(),
            notes=log.notes,
            id_type=columns.ids.stored_type,
            label_type=columns.label.stored_type,
            label_offset=labels.offset,
            splits=[Split.from_arrays(split) for split in labels.splits],
            label_source=columns.label.place,
            layout=layout,
            vocabularies=vocabularies,
        )
        return Unlinked(dataset, links.plain_edges, is_seen)

    def _read_nodes_and_edges(self, columns: _SortedColumns) -> _NodesAndEdges | None:
        """Returns None if that has added a problem."""
        options = self.options
        notes = self.log.notes
        with self.problems.collecting():
            times, time_feature = (None, None) if columns.time is None else read_times(columns.time, options)
            ids, edge_lists = read_nodes_and_edges(columns.ids, columns.edges, times, options, notes)
            edge_time_feature = None
            if times is not None and time_feature is not None:
                edge_lists, edge_time_feature = without_later_edges(edge_lists, times, time_feature, options, notes)
            return _NodesAndEdges(ids, times, edge_lists, time_feature, edge_time_feature)
        return None

    def _read_labels(self, columns: _SortedColumns, node_count: int) -> _Labels | None:
        """Returns None if the labels or the splits have a problem, or if `find_roles` has found no label column."""
        if columns.label is None:
            return None
        notes: list[Note] = []
        with self.problems.collecting():
            class_names: list[str] = []
            decimal_mark = None
            offset = 0.0
            if self.options.is_regression:
                numbers, decimal_mark = read_amounts(columns.label, self.options, notes)
                offset = find_offset(numbers)
                values = (labels_of_all_nodes(numbers, node_count) - offset).astype(np.float32)
                labels_for_split = np.where(np.isnan(values), -1, 0)
            else:
                class_names, classes = find_classes(columns.label, self.options, notes)
                values = labels_for_split = labels_of_all_nodes(classes, node_count)
            splits = self._read_splits(columns, labels_for_split, notes)
            if offset:
                notes.append(note_on_offsets("The label", [offset]))
            return _Labels(values, labels_for_split >= 0, class_names, decimal_mark, offset, splits, notes)
        return None

    def _seen_nodes(self, graph: _NodesAndEdges, labels: _Labels) -> np.ndarray:
        """Says for each node whether the columns are to be fitted to it.

        Without `seen_ids`, this guesses the rows that training will see. `fitted_columns` has the tables read
        again if the split turns out otherwise.
        """
        if self.seen_ids is not None:
            return is_in(text_array(graph.ids), self.seen_ids)
        times = graph.times
        if times is None or not labels.is_labelled.any():  # a table without labels is refused later
            return np.ones(len(graph.ids), bool)
        if labels.splits and len(labels.splits[0].train):
            return is_no_later_than(labels.splits[0].train, times)
        return times <= last_times_of_parts(times[labels.is_labelled], _USUAL_FRACTIONS)[0]

    def _refuse_without_links(self, likely_keys: list[str]) -> None:
        problem = (
            "Nothing links the rows. Give an edge table in dataset.edges, or name in dataset.link_by the columns "
            "whose values linked rows share."
        )
        if likely_keys:
            self.problems.add(problem, link_by=likely_keys)
        else:
            self.problems.add(problem)
        self.problems.raise_if_any()

    def _log_remaining_columns(self, columns: _SortedColumns, has_splits: bool) -> None:
        log = self.log
        if not has_splits and self.options.split_column:
            log.notes += notes_on_unused_splits(columns.undeclared)
        log.left_out("dataset.ignore", columns.ignored)
        for edges in columns.edges:
            log.read_as("edges' ends", edges.source, edges.target)
            log.read_as("edges' weight", edges.weight)
            log.read_as("edges' type", edges.kind)
            log.read_as("edges' time", edges.time)
        log.read_as("edges' unused columns", *columns.unused_of_edges)

    def _read_splits(self, columns: _SortedColumns, labels: np.ndarray, notes: list[Note]) -> list[SplitNodes]:
        """Returns the split column's split, or else the masks' splits, or else none."""
        mask_columns = columns_of(columns.masks)
        if columns.split is not None:
            splits = from_split_column(columns.split, labels)
            if splits:
                advice = "For the masks, add it to dataset.ignore."
                self.log.left_out("masks beside a split column", mask_columns, advice)
                return splits
        splits = from_mask_columns(columns.masks, labels, notes)
        meaning = "masks of the split" if splits else "left out (a mask alone)"
        self.log.read_as(meaning, *mask_columns)
        return splits

    def _options_for_later_tables(self, nodes: Table, label: Column) -> Options:
        if nodes.has_header:
            return self.users_options
        # Counted from the end, the label's position would name another column in a table without labels.
        return replace(self.users_options, label_column=label.name)
